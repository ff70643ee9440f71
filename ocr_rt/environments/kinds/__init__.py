"""The kinds of environment, one a file."""
