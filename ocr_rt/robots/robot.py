"""The interface of a robot. No call that the loop makes in a tick blocks."""

from typing import Protocol

from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Limits


class Robot(Protocol):
    limits: Limits

    def start(self, recover: bool = False) -> None:
        """Takes commands from now until it stops. Only the operator's word may `recover` it from a reflex."""

    def state(self, at: float | None = None) -> RobotState:
        """The newest, or the nearest to a time on the loop's clock. Raises SafetyStop if it has stopped itself."""

    def command(self, target: Waypoint, lifetime: float) -> None:
        """Moves towards the pose, and sets the gripper at once. It stops if no other follows in `lifetime` seconds."""

    def stop(self) -> None:
        """Holds the arm where it is. The gripper keeps what it holds. Any thread may call it."""


class DryRun:
    """Reads a robot, and sends it nothing."""

    def __init__(self, robot: Robot) -> None:
        self.limits, self._robot = robot.limits, robot

    def start(self, recover: bool = False) -> None:
        """It stays as it is."""

    def state(self, at: float | None = None) -> RobotState:
        return self._robot.state(at)

    def command(self, target: Waypoint, lifetime: float) -> None:
        """It stays as it is."""

    def stop(self) -> None:
        """It never moved."""
