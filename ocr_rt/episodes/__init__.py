"""Videos and recordings on disk."""
