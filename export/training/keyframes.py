"""Keyframe discovery and demo augmentation, after James and Davison's Q-attention."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.executors import ARRIVAL_ANGLE, ARRIVAL_DISTANCE, PASSING_DISTANCE

SAMPLE_PERIOD = 0.5  # s
MAX_WAYPOINTS = 4
_NEARBY = 0.05  # m: a regrasp or an overshoot is no further off
_AVOIDS = 0.03  # m from the straight way
_MOST_OF_THE_WAY = 0.85
_NEARLY_SHUT = 0.1  # of their travel is left when fingers count as having met the object
_REVERSED = 0.2  # cosine
_BEND, _LEVER = 0.01, 0.1  # m of detour that make a corner; and m that a radian counts as


@dataclass(frozen=True)
class Segment:
    """The part of an episode from one change of the gripper to the next, or to the end."""

    start: int  # the first frame with the gripper at rest
    keyframes: tuple[int, ...]
    closed_after: bool
    final: bool


def find_segments(states: Sequence[RobotState], paused: Sequence[bool] | np.ndarray) -> list[Segment]:
    """A keyframe is where the gripper changes, the arm pauses or the episode ends. A pause at the same place as
    its neighbour adds nothing, and nor does an ending in which the arm goes nowhere."""
    last = len(states) - 1
    changes = [t for t in range(last) if states[t + 1].gripper_closed != states[t].gripper_closed]
    changes = _without_regrasps(changes, states)
    parts = []
    for first, end in zip([0, *(t + 1 for t in changes)], [*changes, last], strict=True):
        start = _gripper_at_rest(states, first, end)
        stops = [start]
        for t in range(start, end):
            is_stop = paused[t] and states[t].gripper_closed == states[start].gripper_closed
            if is_stop and _apart(states[t], states[stops[-1]]) and _apart(states[t], states[end]):
                stops.append(t)
        if end != last or len(stops) > 1 or _apart(states[start], states[end]):
            closed_after = states[min(end + 1, last)].gripper_closed
            is_grasp = closed_after and not states[end].gripper_closed
            parts.append((start, (*stops[1:], _grasp_frame(end, states) if is_grasp else end), closed_after))
    return [Segment(*part, final=index == len(parts) - 1) for index, part in enumerate(parts)]


def _gripper_at_rest(states: Sequence[RobotState], first: int, last: int) -> int:
    """The first such frame of those, or else the last."""
    return next((t for t in range(first, last) if not states[t].gripper_moving), last)


def _grasp_frame(told: int, states: Sequence[RobotState]) -> int:
    """A demonstrator may begin to close on the way. The grasp is then where the fingers meet the object."""
    at_rest = _gripper_at_rest(states, told + 1, len(states) - 1)
    widths = np.array([state.gripper_width for state in states[told : at_rest + 1]])
    met = told + int(np.argmax(widths <= widths[-1] + _NEARLY_SHUT * (widths[0] - widths[-1])))
    has_moved = states[told].base_from_tool.distance(states[met].base_from_tool) > ARRIVAL_DISTANCE
    return met if has_moved else told


def _without_regrasps(changes: list[int], states: Sequence[RobotState]) -> list[int]:
    """The gripper closes, opens and closes again, all near one place: only the last grasp was meant."""
    for index in range(len(changes) - 2):
        first, *others = (states[t] for t in changes[index : index + 3])
        stays_nearby = all(first.base_from_tool.distance(other.base_from_tool) < _NEARBY for other in others)
        if stays_nearby and not first.gripper_closed:
            return _without_regrasps(changes[:index] + changes[index + 2 :], states)
    return changes


def _apart(a: RobotState, b: RobotState) -> bool:
    one, other = a.base_from_tool, b.base_from_tool
    return one.distance(other) > PASSING_DISTANCE or one.angle(other) > 2 * ARRIVAL_ANGLE


def unusual(episodes: Mapping[int, Sequence[Segment]]) -> list[int]:
    """Those with another number of segments than most, or far more or fewer keyframes."""
    segments = np.array([len(each) for each in episodes.values()])
    keyframes = np.array([sum(len(segment.keyframes) for segment in each) for each in episodes.values()])
    off = np.abs(keyframes - np.median(keyframes))
    is_odd = (segments != np.bincount(segments).argmax()) | (off > max(1, 3 * np.median(off)))
    return [index for index, odd in zip(episodes, is_odd, strict=True) if odd]


def waypoint_count(episodes: Iterable[tuple[Sequence[Segment], Sequence[RobotState]]]) -> int:
    """As many as the typical episode's longest segment needs."""
    longest = [
        max(len(_simplified(segment, states, MAX_WAYPOINTS, _BEND)) for segment in segments)
        for segments, states in episodes
    ]
    return int(np.ceil(np.median(longest)))


def fit_keyframes(segment: Segment, states: Sequence[RobotState], count: int) -> list[int]:
    """Exactly `count` keyframes: the first is repeated, or some are left out."""
    kept = _simplified(segment, states, count, least_bend=0)
    return kept[:1] * (count - len(kept)) + kept


def _simplified(segment: Segment, states: Sequence[RobotState], most: int, least_bend: float) -> list[int]:
    """Overshoots go first, and then the keyframes that bend the path least."""
    path = [segment.start, *segment.keyframes]
    while len(path) > 2:
        worth = _worth([states[t].base_from_tool for t in path])
        if len(path) - 1 <= most and worth.min() >= least_bend:
            break
        del path[1 + int(worth.argmin())]
    return path[1:]


def _worth(poses: Sequence[Pose]) -> np.ndarray:
    """Of each but the first and the last: its detour in metres, or -1 if the tool comes a short way back from it."""
    legs = np.array([a.distance(b) for a, b in pairwise(poses)])
    turns = np.array([a.angle(b) for a, b in pairwise(poses)])
    detours = [
        legs[i] + legs[i + 1] - before.distance(after) + _LEVER * (turns[i] + turns[i + 1] - before.angle(after))
        for i, (before, after) in enumerate(zip(poses, poses[2:], strict=False))
    ]
    steps = np.diff([pose.position for pose in poses], axis=0)
    turns_back = (steps[:-1] * steps[1:]).sum(axis=1) < -_REVERSED * legs[:-1] * legs[1:]
    return np.where(turns_back & (legs[1:] < _NEARBY), -1, np.maximum(detours, 0))


def straying(segments: Sequence[Segment], states: Sequence[RobotState], count: int) -> float:
    """How far in metres a demonstration is from the straight lines between its keyframes, over all but the worst of
    its way: that may be an overshoot. A turn that those lines would not make counts too."""
    gaps, lengths = [0.0], [1e-9]
    for segment in segments:
        for start, end in pairwise([segment.start, *fit_keyframes(segment, states, count)]):
            path = [state.base_from_tool for state in states[start : end + 1]]
            for before, pose in pairwise(path):
                gaps.append(_off_the_line(pose, path[0], path[-1]))
                lengths.append(before.distance(pose) + _LEVER * before.angle(pose))
    order = np.argsort(gaps)
    travelled = np.cumsum(np.take(lengths, order))
    return gaps[order[np.searchsorted(travelled, _MOST_OF_THE_WAY * travelled[-1])]]


def _off_the_line(pose: Pose, start: Pose, end: Pose) -> float:
    way, offset = end.position - start.position, pose.position - start.position
    along = np.clip(offset @ way / max(float(way @ way), 1e-9), 0, 1)
    needless_turn = (start.angle(pose) + pose.angle(end) - start.angle(end)) / 2
    return float(np.linalg.norm(offset - along * way)) + _LEVER * needless_turn


def via_point(segment: Segment, states: Sequence[RobotState]) -> int:
    """The frame furthest from the straight way; or, if the tool avoids nothing, the one half way along."""
    positions = np.array([state.base_from_tool.position for state in states[segment.start : segment.keyframes[-1] + 1]])
    path = positions - positions[0]
    way = path[-1]
    along = path @ way / max(float(way @ way), 1e-9)
    aside = np.linalg.norm(path - along[:, None] * way, axis=1)
    return segment.start + int(aside.argmax() if aside.max() > _AVOIDS else np.abs(along - 0.5).argmin())


def sample_frames(segment: Segment, fps: float, phase: int) -> list[int]:
    """The frames that are paired with the segment's keyframes. `phase` staggers them between episodes."""
    step = max(1, round(SAMPLE_PERIOD * fps))
    regular = range(segment.start + phase % step, segment.keyframes[-1], step)
    return sorted({segment.start, *regular, *segment.keyframes})
