"""Keyframe discovery and demo augmentation, after James and Davison's Q-attention."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ocr_rt.control.executor import ARRIVAL_ANGLE, PASSING_DISTANCE
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState

STOPPED = 0.1  # rad/s, in every joint
SAMPLE_PERIOD = 0.5  # s
MAX_WAYPOINTS = 4
_NEARBY = 0.05  # m: a regrasp or an overshoot is no further off
_AVOIDS = 0.03  # m from the straight way
_REVERSED = 0.2  # cosine
_BEND, _LEVER = 0.01, 0.1  # m of detour that make a corner; and m that a radian counts as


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
    changes, parts = _without_regrasps(changes, states), []
    for first, end in zip([0, *(t + 1 for t in changes)], [*changes, last], strict=True):
        start = next((t for t in range(first, end) if not states[t].gripper_moving), end)
        stops = [start]
        for t in range(start, end):
            paused = np.abs(states[t].joint_speeds).max() < STOPPED
            paused = paused and states[t].gripper_closed == states[start].gripper_closed
            if paused and _apart(states[t], states[stops[-1]]) and _apart(states[t], states[end]):
                stops.append(t)
        if end != last or len(stops) > 1 or _apart(states[start], states[end]):
            parts.append((start, (*stops[1:], end), states[min(end + 1, last)].gripper_closed))
    return [Stroke(*part, final=index == len(parts) - 1) for index, part in enumerate(parts)]


def _without_regrasps(changes: list[int], states: Sequence[RobotState]) -> list[int]:
    """The gripper closes, opens and closes again, all near one place: only the last grasp was meant."""
    for index in range(len(changes) - 2):
        first, *others = (states[t] for t in changes[index : index + 3])
        if not first.gripper_closed and all(first.base_from_tool.distance(o.base_from_tool) < _NEARBY for o in others):
            return _without_regrasps(changes[:index] + changes[index + 2 :], states)
    return changes


def unusual(episodes: Mapping[int, Sequence[Stroke]]) -> list[int]:
    """Those with another number of strokes than most, or far more or fewer keyframes."""
    strokes, keyframes = np.array([(len(each), sum(len(s.keyframes) for s in each)) for each in episodes.values()]).T
    off = np.abs(keyframes - np.median(keyframes))
    odd = (strokes != np.bincount(strokes).argmax()) | (off > max(1, 3 * np.median(off)))
    return [index for index, flagged in zip(episodes, odd, strict=True) if flagged]


def _apart(a: RobotState, b: RobotState) -> bool:
    one, other = a.base_from_tool, b.base_from_tool
    return one.distance(other) > PASSING_DISTANCE or one.angle(other) > 2 * ARRIVAL_ANGLE


def waypoint_count(episodes: Iterable[tuple[Sequence[Stroke], Sequence[RobotState]]]) -> int:
    """As many as the typical episode's longest stroke needs."""
    longest = [max(len(_simplified(each, states, MAX_WAYPOINTS, _BEND)) for each in some) for some, states in episodes]
    return int(np.ceil(np.median(longest)))


def fit_keyframes(stroke: Stroke, states: Sequence[RobotState], count: int) -> list[int]:
    """Exactly `count` keyframes: the first is repeated, or some are left out."""
    kept = _simplified(stroke, states, count, least_bend=0)
    return kept[:1] * (count - len(kept)) + kept


def _simplified(stroke: Stroke, states: Sequence[RobotState], most: int, least_bend: float) -> list[int]:
    """Overshoots go first: the tool passes a place and comes a short way back. Then those that bend the path least."""
    path = [stroke.start, *stroke.keyframes]
    while len(path) > 2:
        poses = [states[t].base_from_tool for t in path]
        legs, turns = (np.array([between(a, b) for a, b in pairwise(poses)]) for between in (Pose.distance, Pose.angle))
        detours = [
            legs[i] + legs[i + 1] - a.distance(b) + _LEVER * (turns[i] + turns[i + 1] - a.angle(b))
            for i, (a, b) in enumerate(zip(poses, poses[2:], strict=False))
        ]
        steps = np.diff([pose.position for pose in poses], axis=0)
        back = (steps[:-1] * steps[1:]).sum(axis=1) < -_REVERSED * legs[:-1] * legs[1:]
        worth = np.where(back & (legs[1:] < _NEARBY), -1, np.maximum(detours, 0))
        if len(path) - 1 <= most and worth.min() >= least_bend:
            break
        del path[1 + int(worth.argmin())]
    return path[1:]


def via_point(stroke: Stroke, states: Sequence[RobotState]) -> int:
    """The frame furthest from the straight way; or, if the tool avoids nothing, the one half way along."""
    path = np.array([each.base_from_tool.position for each in states[stroke.start : stroke.keyframes[-1] + 1]])
    path, way = path - path[0], path[-1] - path[0]
    along = path @ way / max(float(way @ way), 1e-9)
    aside = np.linalg.norm(path - along[:, None] * way, axis=1)
    return stroke.start + int(aside.argmax() if aside.max() > _AVOIDS else np.abs(along - 0.5).argmin())


def sample_frames(stroke: Stroke, fps: float, phase: int) -> list[int]:
    """The frames that are paired with the stroke's keyframes. `phase` staggers them between episodes."""
    step = max(1, round(SAMPLE_PERIOD * fps))
    regular = range(stroke.start + phase % step, stroke.keyframes[-1], step)
    return sorted({stroke.start, *regular, *stroke.keyframes})
