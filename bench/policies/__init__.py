"""`python -m bench.policies`: success and training time on benchmarks that others wrote."""
