"""The action spaces, one a file."""
