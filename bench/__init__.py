"""Benchmarks. Run them from the checkout."""
