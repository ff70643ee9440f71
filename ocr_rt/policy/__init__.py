"""Running a trained policy: its action space, its executor, and the limits on what it commands."""
