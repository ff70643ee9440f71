"""The interface of an environment: cameras, a robot, a clock, and whoever sets the scene and judges it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ocr_rt.cameras.camera import Camera
from ocr_rt.control.clock import Clock, WallClock
from ocr_rt.control.supervisor import Supervisor
from ocr_rt.episodes.recording import Setup
from ocr_rt.errors import Hold, SafetyStop, UsageError
from ocr_rt.policy.columns import VectorNames
from ocr_rt.rig import CameraSpec, Limits, Rig
from ocr_rt.robots.robot import Robot

MAX_RATE_HZ = 500
# Layouts come from separate random streams, so that no seed can evaluate a policy on one that it was shown.
DEMONSTRATION, EVALUATION = 0, 1
_ONLY_FOR = {
    "rig": "a Franka, or cameras alone",
    "dry_run": "--robot franka:HOST",
    "disturb": "--robot sim",
    "clumsy": "--robot sim",
    "fluent": "--robot sim",
    "cameras": "a robot whose cameras can be chosen",
}


@dataclass(frozen=True)
class RunOptions:
    """What the user has asked of a run or a recording."""

    robot: str | None = None  # KIND[:WHICH]
    cameras: Sequence[str] = ()  # as --camera takes them; with none, the rig's
    rig: Path | None = None
    rate_hz: float | None = None
    instruction: str = ""
    episodes: int = 1
    seed: int = 0
    dry_run: bool = False
    yes: bool = False  # skips the question before the first motion
    disturb: bool = False
    with_depth: bool = False
    task: str = "rubbish-in-bin"  # these four are for recording
    control: str = "keyboard"
    clumsy: bool = False
    fluent: bool = False

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not 0 < self.rate_hz <= MAX_RATE_HZ:
            raise UsageError(f"--rate {self.rate_hz:g} must be above 0 and at most {MAX_RATE_HZ} Hz.")
        if self.clumsy and self.fluent:
            raise UsageError("Give --clumsy or --fluent, and not both.")

    @property
    def which(self) -> str:
        return (self.robot or "").partition(":")[2]

    def take_only(self, *taken: str) -> None:
        """Refuses those of the options that only some environments have, unless they are `taken`."""
        for name, purpose in _ONLY_FOR.items():
            if getattr(self, name) and name not in taken:
                flag = "camera" if name == "cameras" else name.replace("_", "-")
                raise UsageError(f"--{flag} is for {purpose}, and this is --robot {self.robot}.")


@dataclass(frozen=True)
class Scene:
    """An episode that is ready to begin."""

    instruction: str = ""
    seconds: float = math.inf  # that it may take


class Environment:
    """As it stands, cameras alone: one episode, for as long as they run."""

    clock: Clock = WallClock()
    rate_hz = 30.0  # with no policy to set one
    robot: Robot | None = None
    rig: Rig | None = None
    vectors: VectorNames | None = None  # of a robot that has states and actions of its own, and not a tool's poses
    limits: Limits | None = None  # tighter than the robot's own
    supervisor: Supervisor | None = None

    def __init__(self, cameras: Mapping[str, Camera], specs: tuple[CameraSpec, ...]) -> None:
        self.cameras, self.specs = cameras, specs

    def begin(self, episode: int) -> Scene | None:
        """Sets the scene. None if the operator has had enough."""
        return Scene()

    def is_interrupted(self) -> bool:
        """Whether the operator has ended the episode."""
        return False

    def on_hold(self, hold: Hold) -> None:
        """Returns only if the operator resumes."""
        raise hold

    def survives(self, stop: SafetyStop) -> bool:
        """Whether that fails only its episode, and not the run."""
        return False

    def verdict(self) -> bool | None:
        """Whether the episode succeeded. None if nobody can say."""
        return None

    def recording_setup(self, rate_hz: float, flight_log: bool = False) -> Setup:
        if not (self.robot and self.rig):
            raise UsageError("A recording or --log holds a robot's states and actions, and this run has no robot.")
        joints = 0 if self.vectors else len(self.robot.state().joints)
        return Setup(rig=self.rig, fps=rate_hz, flight_log=flight_log, joints=joints, vectors=self.vectors)
