"""A simulated person who shows a task, and the phone that films it."""
