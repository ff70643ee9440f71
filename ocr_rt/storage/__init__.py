"""Files: writing them safely, caching, and reading what people type."""
