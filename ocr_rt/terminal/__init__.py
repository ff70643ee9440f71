"""Messages to the person at the terminal, and their keys."""
