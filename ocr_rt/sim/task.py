"""The interface of a simulated task, and the tasks by name."""

from collections.abc import Callable
from typing import Protocol

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.rubbish_in_bin import RubbishInBin


class Task(Protocol):
    """Knows the simulator's truth, which serves the scripted expert and scoring, and never a policy."""

    instruction: str
    time_limit: float  # s

    def furnish(self, spec: mujoco.MjSpec) -> None: ...

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None: ...

    def disturb(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        """Moves the object that the arm is reaching for by 10 cm."""

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        """How an expert solves this layout."""

    def bounds(self, data: mujoco.MjData) -> dict[str, np.ndarray]:
        """For each object that matters, points (N, 3) around it in the base's frame."""

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool: ...


TASKS: dict[str, Callable[[], Task]] = {"rubbish-in-bin": RubbishInBin}
