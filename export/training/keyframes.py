"""Keyframe discovery and demo augmentation, after James and Davison's Q-attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ocr_rt.control.executor import ARRIVAL_ANGLE, PASSING_DISTANCE
from ocr_rt.observation import RobotState

STOPPED = 0.1  # rad/s, in every joint
SAMPLE_PERIOD = 0.5  # s
MAX_WAYPOINTS = 4


@dataclass(frozen=True)
class Stroke:
    """The part of an episode from one change of the gripper to the next, or to the end."""

    start: int  # the first frame with the gripper at rest
    keyframes: tuple[int, ...]
    closed_after: bool
    final: bool


def find_strokes(states: Sequence[RobotState]) -> list[Stroke]:
    """A keyframe is where the gripper changes, the arm pauses or the episode ends. A pause at the same place as
    its neighbour adds nothing, and nor does an ending in which the arm goes nowhere."""
    last = len(states) - 1
    changes = [t for t in range(last) if states[t + 1].gripper_closed != states[t].gripper_closed]
    parts = []
    for first, end in zip([0, *(t + 1 for t in changes)], [*changes, last], strict=True):
        start = next((t for t in range(first, end) if not states[t].gripper_moving), end)
        stops = [start]
        for t in range(start, end):
            paused = np.abs(states[t].joint_speeds).max() < STOPPED
            if paused and _apart(states[t], states[stops[-1]]) and _apart(states[t], states[end]):
                stops.append(t)
        if end != last or len(stops) > 1 or _apart(states[start], states[end]):
            parts.append((start, (*stops[1:], end), states[min(end + 1, last)].gripper_closed))
    return [Stroke(*part, final=index == len(parts) - 1) for index, part in enumerate(parts)]


def _apart(a: RobotState, b: RobotState) -> bool:
    one, other = a.base_from_tool, b.base_from_tool
    return one.distance(other) > PASSING_DISTANCE or one.angle(other) > 2 * ARRIVAL_ANGLE


def waypoint_count(episodes: Sequence[Sequence[Stroke]]) -> int:
    """As many as the typical episode's longest stroke has."""
    longest = [max(len(stroke.keyframes) for stroke in strokes) for strokes in episodes]
    return min(MAX_WAYPOINTS, int(np.ceil(np.median(longest))))


def fit_keyframes(stroke: Stroke, states: Sequence[RobotState], count: int) -> list[int]:
    """Exactly `count` keyframes: the first is repeated, or those that bend the path least are left out."""
    path = [stroke.start, *stroke.keyframes]
    while len(path) - 1 > count:
        points = np.array([states[t].base_from_tool.position for t in path])
        legs = np.linalg.norm(np.diff(points, axis=0), axis=1)
        detours = legs[:-1] + legs[1:] - np.linalg.norm(points[2:] - points[:-2], axis=1)
        del path[1 + int(detours.argmin())]
    return [path[1]] * (count + 1 - len(path)) + path[1:]


def sample_frames(stroke: Stroke, fps: float, phase: int) -> list[int]:
    """The frames that are paired with the stroke's keyframes. `phase` staggers them between episodes."""
    step = max(1, round(SAMPLE_PERIOD * fps))
    regular = range(stroke.start + phase % step, stroke.keyframes[-1], step)
    return sorted({stroke.start, *regular, *stroke.keyframes})
