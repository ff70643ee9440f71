"""From pixels to slots: where each object is, and what it is."""
