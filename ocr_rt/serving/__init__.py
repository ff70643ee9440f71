"""A plan for other programs' loops: openpi's clients, and LeRobot's commands."""
