"""The plan: its file, its manifest, and building and checking it for a machine."""
