"""The loop, its clock, the waypoint executor and safety."""
