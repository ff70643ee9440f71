"""Watching a run in Rerun."""
