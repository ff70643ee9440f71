"""Where episodes take place: cameras, a robot, a clock, and whoever sets the scene and judges the result."""
