"""The interface of a robot. No call blocks."""

from typing import Protocol

from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Limits


class Robot(Protocol):
    limits: Limits

    def state(self) -> RobotState: ...

    def command(self, target: Waypoint) -> None:
        """Moves towards the pose, and sets the gripper at once."""

    def stop(self) -> None:
        """Holds the arm where it is. The gripper keeps what it holds."""
