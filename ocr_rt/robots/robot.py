"""The interface of a robot. No call that the loop makes in a tick blocks."""

from typing import Any, Protocol

from ocr_rt.rig import Limits


class Robot(Protocol):
    """Its states are RobotStates and its targets Waypoints; or both are vectors of its own."""

    limits: Limits

    def start(self, recover: bool = False) -> None:
        """Takes commands from now until it stops. Only the operator's word may `recover` it from a reflex."""

    def state(self, at: float | None = None) -> Any:
        """The newest, or the nearest to a time on the loop's clock. Raises SafetyStop if it has stopped itself."""

    def command(self, target: Any, lifetime: float) -> None:
        """Moves towards it, and sets a gripper at once. It stops if no other follows in `lifetime` seconds."""

    def stop(self) -> None:
        """Holds the arm where it is. The gripper keeps what it holds. Any thread may call it."""


class DryRun:
    """Reads a robot, and sends it nothing."""

    def __init__(self, robot: Robot) -> None:
        self.limits, self._robot = robot.limits, robot

    def start(self, recover: bool = False) -> None:
        """It stays as it is."""

    def state(self, at: float | None = None) -> Any:
        return self._robot.state(at)

    def command(self, target: Any, lifetime: float) -> None:
        """It stays as it is."""

    def stop(self) -> None:
        """It never moved."""
