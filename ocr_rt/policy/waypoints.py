"""What a policy predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ocr_rt.geometry import Pose

Action = TypeVar("Action")


@dataclass(frozen=True, eq=False)
class Prediction(Generic[Action]):
    """Either keyframes, or a chunk of steps.

    Keyframes are the way up to the gripper's next change, from its beginning, and entry i keeps its meaning until
    then. A chunk has a `period`: entry i is due i + 1 periods after the observation.
    """

    points: tuple[Action, ...]
    done: bool  # whether the last of them ends the task
    period: float | None = None  # s
    renewal: float | None = None  # s after which the next chunk is wanted, to blend with; with none, at its middle


@dataclass(frozen=True, eq=False)
class Waypoint:
    base_from_tool: Pose
    gripper_closed: bool  # the gripper's state once the tool has arrived
    descends_to: float | None = None  # m: the lowest that the motion will go, where that is known
    joints: np.ndarray | None = None  # rad, from a policy that predicts them


class Waypoints(Prediction[Waypoint]):
    """A prediction of the tool's poses."""


def lowest(points: Sequence[Waypoint]) -> float:
    heights = [point.base_from_tool.position[2] for point in points]
    return min(heights + [point.descends_to for point in points if point.descends_to is not None])


def interpolate_waypoints(points: Sequence[Waypoint], position: float, current: int) -> Waypoint:
    """The pose at a fractional index, with the gripper of the `current` step: it has no states in between."""
    index, share = int(position), position % 1
    before, after = points[index], points[min(index + 1, len(points) - 1)]
    joints = None
    if before.joints is not None and after.joints is not None:
        joints = before.joints + share * (after.joints - before.joints)
    pose = before.base_from_tool.blend(after.base_from_tool, share)
    return Waypoint(pose, points[current].gripper_closed, lowest(points[index:]), joints)
