"""What a policy should predict in each sampled frame: keyframes, or a chunk of steps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import in_ranges
from ocr_rt.errors import SourceError
from ocr_rt.geometry import to_axes
from ocr_rt.policy.action_space import ActionSpace
from ocr_rt.policy.columns import STATE
from ocr_rt.terminal.output import say

from .demonstrations import Demonstration, Demonstrations
from .keyframes import Segment, find_segments, fit_keyframes, sample_frames, unusual, via_point, waypoint_count

Arrays = dict[str, np.ndarray]

PERSONS_KEYFRAMES = "two-step", "one-step"
CHUNK_SECONDS, SHORTEST_CHUNK, LONGEST_CHUNK = 0.8, 16, 24  # and in steps
_LONGEST_STRIDE = 0.2  # s from one sample to the next
_MOVED, _QUIET = 0.02, 0.1  # of a value's range; and of the widest range
_RUN_UP = 0.2  # s before a robot has moved that far
_LOOKS_A_SECOND, _LOOKS_A_SAMPLE = 10, 2  # at a person's video: a phone's frames come faster than they are needed
PASSED = 0.05  # the weight of a waypoint that is behind: enough to keep its prediction in the workspace
_ENDED = 0.1  # that of a step past an episode's end: where another demonstration went on from there, that one wins


@dataclass(frozen=True)
class _Sample:
    frame: int
    state: ArrayLike  # (S)
    actions: ArrayLike  # (W, P)
    gripper_and_done: ArrayLike  # (W, 2) for steps, and (1, 2) for the last of some keyframes
    weights: ArrayLike  # (W)


@dataclass(frozen=True)
class EpisodeSamples:
    demonstration: Demonstration
    frames: Sequence[int]
    arrays: Arrays  # a row for each frame, of each of a sample's other fields
    are_chunks: bool = False

    @classmethod
    def of(cls, demonstration: Demonstration, samples: Iterable[_Sample]) -> "EpisodeSamples":
        rows = list(samples)
        names = "state", "actions", "gripper_and_done", "weights"
        arrays = {name: np.array([getattr(row, name) for row in rows], np.float32) for name in names}
        return cls(demonstration, tuple(row.frame for row in rows), arrays)


def sample_episodes(
    demonstrations: Demonstrations, targets: str, space: ActionSpace[Any], most: int
) -> list[EpisodeSamples]:
    """`targets` is steps, keyframes, or one of a person's kinds of keyframes. Steps are learned from every frame, or
    if there are more than `most`, from about that many."""
    if targets == "steps":
        if any(abs(each.fps / demonstrations.fps - 1) > 0.02 for each in demonstrations.episodes):
            raise SourceError("Steps need demonstrations of one frame rate, and these have several.")
        return list(_chunks(demonstrations, space, most))

    segments = {each.index: find_segments(each.states, each.paused) for each in demonstrations.episodes}
    if idle := [index for index, some in segments.items() if not some]:
        say(f"Leaving out episodes {in_ranges(idle)}: the arm does nothing in them.")
    active = [each for each in demonstrations.episodes if segments[each.index]]
    if not active:
        raise SourceError("No episode is left to train on. Record some, or exclude fewer.")
    odd = unusual({each.index: segments[each.index] for each in active})

    if targets in PERSONS_KEYFRAMES:
        if odd:
            say(f"Episodes {in_ranges(odd)} have an unusual number of grasps and releases. See their .grasps.txt.")
        together = targets == "two-step"
        return [
            EpisodeSamples.of(each, _via_and_target(each, segments[each.index], space, together)) for each in active
        ]
    if odd:
        say(f"Episodes {in_ranges(odd)} have an unusual number of keyframes. Look at them; --exclude leaves them out.")
    count = waypoint_count((segments[each.index], each.states) for each in active)
    return [EpisodeSamples.of(each, _keyframes(each, segments[each.index], space, count)) for each in active]


def look_stride(video: Footage) -> int:
    """Frames from one look at a person's video to the next."""
    return max(1, round(video.fps / _LOOKS_A_SECOND))


def join(parts: Sequence[Arrays], but: str = "") -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name != but}


def _keyframes(
    demonstration: Demonstration, segments: Sequence[Segment], space: ActionSpace[Any], count: int
) -> Iterator[_Sample]:
    states = demonstration.states
    for segment in segments:
        keyframes = fit_keyframes(segment, states, count)
        actions = [to_axes(states[keyframe].base_from_tool) for keyframe in keyframes]
        for frame in sample_frames(segment, demonstration.fps, demonstration.index):
            is_in_failed_grasp = states[frame].gripper_closed != states[segment.start].gripper_closed
            if not is_in_failed_grasp:
                weights = [1 if frame <= keyframe else PASSED for keyframe in keyframes]
                ending = [[segment.closed_after, segment.final]]
                yield _Sample(frame, space.encode_state(states[frame]), actions, ending, weights)


def _via_and_target(
    demonstration: Demonstration, segments: Sequence[Segment], space: ActionSpace[Any], together: bool
) -> Iterator[_Sample]:
    """`together`, or one after the other. A via point that is behind is where the tool is."""
    states, look = demonstration.states, look_stride(demonstration.episode.first)
    regular = range(demonstration.index % _LOOKS_A_SAMPLE * look, len(states), _LOOKS_A_SAMPLE * look)
    for segment in segments:
        end, via = segment.keyframes[-1], via_point(segment, states)
        for frame in sorted({segment.start, *(each for each in regular if segment.start < each < end), end}):
            goals, ending = [max(frame, via), end], [segment.closed_after, segment.final]
            if not together and frame < via:
                goals, ending = [via], [states[frame].gripper_closed, False]
            elif not together:
                goals = [end]
            actions = [to_axes(states[goal].base_from_tool) for goal in goals]
            yield _Sample(frame, space.encode_state(states[frame]), actions, [ending], np.ones(len(goals)))


def _states_and_steps(demonstration: Demonstration, space: ActionSpace[Any]) -> Arrays:
    if space.reads_poses:
        assert demonstration.poses is not None
        states: Sequence[Any] = demonstration.states
        actions, closed = space.encode_actions(demonstration.poses)
    else:
        states = list(demonstration.stored[STATE])
        actions, closed = space.encode_actions(demonstration.stored)
    is_done = (np.arange(demonstration.length) >= demonstration.length - 2) & space.reads_poses
    return {
        "state": np.array([space.encode_state(state) for state in states], np.float32),
        "actions": actions.astype(np.float32),
        "gripper_and_done": np.column_stack([closed, is_done]).astype(np.float32),
    }


def _chunks(demonstrations: Demonstrations, space: ActionSpace[Any], most: int) -> Iterator[EpisodeSamples]:
    """Past an episode's end, its last action is repeated. `moved` is the state's change in half a chunk, or NaN."""
    fps, episodes = demonstrations.fps, [_states_and_steps(each, space) for each in demonstrations.episodes]
    horizon = int(np.clip(round(CHUNK_SECONDS * fps), SHORTEST_CHUNK, LONGEST_CHUNK))
    total = sum(each.length for each in demonstrations.episodes)
    stride = max(1, min(math.ceil(total / most), round(_LONGEST_STRIDE * fps)))
    spans = np.ptp(np.vstack([steps["state"] for steps in episodes]), axis=0)
    for demonstration, steps in zip(demonstrations.episodes, episodes, strict=True):
        start = max(0, first_motion(steps["state"], spans) - math.ceil(_RUN_UP * fps))
        frames = np.unique([start, *range(start + demonstration.index % stride, demonstration.length, stride)])
        due = frames[:, None] + np.arange(horizon)
        ahead = np.minimum(due, demonstration.length - 1)
        later = np.vstack([steps["state"], np.full((horizon, len(spans)), np.nan, np.float32)])[frames + horizon // 2]
        arrays = {
            "episode": np.full(len(frames), demonstration.index),
            "state": steps["state"][frames],
            "moved": later - steps["state"][frames],
            "actions": steps["actions"][ahead],
            "gripper_and_done": steps["gripper_and_done"][ahead],
            "weights": np.where(due == ahead, 1, _ENDED).astype(np.float32),
        }
        yield EpisodeSamples(demonstration, tuple(frames.tolist()), arrays, are_chunks=True)


def first_motion(states: np.ndarray, spans: np.ndarray) -> int:
    """The frame at which a robot has left its start, given how far each value ranges in all the demonstrations. A
    policy that learned from the wait before it would wait for ever."""
    scale = np.maximum(spans, _QUIET * spans.max() + 1e-9)  # a value that hardly varies holds only noise
    return int((np.abs(states - states[0]) > _MOVED * scale).any(axis=1).argmax())
