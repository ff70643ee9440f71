"""Checks of the Franka driver, over libfranka's real protocol, against simulators on loopback."""
