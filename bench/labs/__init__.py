"""What runs in LeRobot's own environment, for `bench.checks.labs`."""

SIDE = 555  # of a square with the pixels of 640x480
