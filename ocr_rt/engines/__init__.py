"""One interface to the back ends that run a plan's graphs."""
