"""A Franka, through libfranka. A child process owns the connection, so that nothing in this one can delay a stop."""
