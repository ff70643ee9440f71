"""The torch models, each in the form in which it is exported."""
