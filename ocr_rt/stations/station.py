"""A station with no robot, and what those with one add to it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ocr_rt.cameras.camera import Camera
from ocr_rt.control.clock import Clock, WallClock
from ocr_rt.engines.graphs import Files
from ocr_rt.errors import Hold, SafetyStop
from ocr_rt.policy.spec import Habits
from ocr_rt.rig import CameraSpec, Limits, Rig
from ocr_rt.robots.robot import Robot


@dataclass(frozen=True)
class Brief:
    """What a command wants of its episodes."""

    limits: Limits | None = None  # tighter than the rig's
    habits: Habits | None = None  # of the policy that drives
    views: Files | None = None  # the plan's files, which hold the views that it knows
    reads_points: bool = False  # whether the policy does, and so depends on the cameras' calibration
    instruction: str = ""
    episodes: int = 1
    seed: int = 0
    disturb: bool = False
    guided: bool = False  # whether the arm gives way to a hand


class Station:
    """Cameras alone: one episode, for as long as they run."""

    clock: Clock = WallClock()
    robot: Robot | None = None
    rig: Rig | None = None
    rate_hz = 30.0  # with no policy to set one
    supervised = False  # whether a run is held to the demonstrations' habits

    def __init__(self, cameras: Mapping[str, Camera], specs: tuple[CameraSpec, ...]) -> None:
        self.cameras, self.specs = cameras, specs

    def begin(self, episode: int, brief: Brief) -> tuple[str, float] | None:
        """Sets the scene. Returns the instruction and the seconds allowed; or None, if the operator has had enough."""
        return brief.instruction, math.inf

    def interrupted(self) -> bool:
        """Whether the operator has ended the episode."""
        return False

    def on_hold(self, hold: Hold) -> None:
        """Returns only if the operator resumes."""
        raise hold

    def survives(self, stop: SafetyStop) -> bool:
        """Whether that fails only its episode, and not the run."""
        return False

    def verdict(self) -> bool | None:
        """None if nobody can say."""
        return None
