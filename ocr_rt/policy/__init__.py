"""Running a trained policy."""
