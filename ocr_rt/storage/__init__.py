"""Files that survive an interruption, a second writer and a full disk."""
