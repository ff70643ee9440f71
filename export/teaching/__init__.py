"""From pointing at objects to a locator."""
