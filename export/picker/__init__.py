"""Picking objects in a browser."""
