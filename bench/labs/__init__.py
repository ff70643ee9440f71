"""What runs in LeRobot's own environment, for `bench.checks.labs`."""
