"""What a policy should answer in each sampled frame: keyframes, or a chunk of steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ocr_rt.episodes.recording import ACTION, JOINTS, STATE
from ocr_rt.episodes.source import in_ranges
from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose, to_axes
from ocr_rt.policy.inputs import state_input
from ocr_rt.terminal.output import say

from .demonstrations import Demonstration, Demonstrations
from .keyframes import Stroke, find_strokes, fit_keyframes, sample_frames, unusual, via_point, waypoint_count

Arrays = dict[str, np.ndarray]

BY_HAND = "two-step", "one-step"  # kinds of keyframes
CHUNK_SECONDS = 0.8
_CHUNK_SAMPLE_PERIOD = 0.2  # s
_PASSED = 0.05  # the weight of a waypoint that is behind: enough to keep its prediction in the workspace


@dataclass(frozen=True)
class Lesson:
    demonstration: Demonstration
    frames: Sequence[int]
    arrays: Arrays  # a row for each frame: state, places (W, P), flags (W or 1, 2), and each place's weight (W)


def lessons(demonstrations: Demonstrations, actions: str) -> list[Lesson]:
    if actions in BY_HAND:
        if odd := unusual({each.index: find_strokes(each.states) for each in demonstrations.episodes}):
            say(f"Episodes {in_ranges(odd)} have an unusual number of grasps and releases. See their .grasps.txt.")
        return [_lesson(each, _keypoints(each, actions == "two-step")) for each in demonstrations.episodes]
    if actions != "keyframes":
        if any(abs(each.episode.first.fps / demonstrations.fps - 1) > 0.02 for each in demonstrations.episodes):
            raise SourceError("Steps need demonstrations of one frame rate, and these have several.")
        return [_chunks(each, actions, demonstrations.fps) for each in demonstrations.episodes]
    strokes = {each.index: find_strokes(each.states) for each in demonstrations.episodes}
    if idle := [index for index, some in strokes.items() if not some]:
        say(f"Leaving out episodes {in_ranges(idle)}: the arm does nothing in them.")
    if not (strokes := {index: some for index, some in strokes.items() if some}):
        raise SourceError("No episode is left to train on. Record some, or exclude fewer.")
    if odd := unusual(strokes):
        say(f"Episodes {in_ranges(odd)} have an unusual number of keyframes. Look at them; --exclude leaves them out.")
    active = [each for each in demonstrations.episodes if each.index in strokes]
    count = waypoint_count((strokes[each.index], each.states) for each in active)
    return [_lesson(each, _keyframes(each, strokes[each.index], count, demonstrations.fps)) for each in active]


_Row = tuple[int, np.ndarray, Sequence[np.ndarray] | np.ndarray, object, object]


def _keyframes(demonstration: Demonstration, strokes: Sequence[Stroke], count: int, fps: float) -> Iterator[_Row]:
    states = demonstration.states
    for stroke in strokes:
        keyframes = fit_keyframes(stroke, states, count)
        places = [to_axes(states[keyframe].base_from_tool) for keyframe in keyframes]
        for frame in sample_frames(stroke, fps, demonstration.index):
            if states[frame].gripper_closed == states[stroke.start].gripper_closed:  # not during a failed grasp
                weights = [1 if frame <= keyframe else _PASSED for keyframe in keyframes]
                yield (
                    frame,
                    state_input(states[frame], "keyframes"),
                    places,
                    [[stroke.closed_after, stroke.final]],
                    weights,
                )


def _keypoints(demonstration: Demonstration, two_step: bool) -> Iterator[_Row]:
    """A via point and the target, together or one after the other. A via point that is behind is where the tool is."""
    states, stride = demonstration.states, max(1, round(_CHUNK_SAMPLE_PERIOD * demonstration.episode.first.fps))
    for stroke in find_strokes(states):
        end, via = stroke.keyframes[-1], via_point(stroke, states)
        for frame in sorted({stroke.start, *range(stroke.start + demonstration.index % stride, end, stride), end}):
            places = [to_axes(states[each].base_from_tool) for each in (max(frame, via), end)]
            flags = [stroke.closed_after, stroke.final]
            if not two_step:
                places, flags = (
                    (places[:1], [states[frame].gripper_closed, False]) if frame < via else (places[1:], flags)
                )
            yield frame, state_input(states[frame], "keyframes"), places, [flags], [1] * len(places)


def _chunks(demonstration: Demonstration, actions: str, fps: float) -> Lesson:
    """Raw actions are learned as they stand. Otherwise a step is where the arm was a frame later: commands run ahead
    of an arm by an amount that is particular to its controller."""
    columns = demonstration.columns
    last, steps = len(columns[STATE]) - 1, np.arange(max(2, round(CHUNK_SECONDS * fps)))
    later = np.minimum(np.arange(last + 1) + 1, last)
    if actions == "raw":
        states, places, closed = columns[STATE], columns[ACTION], np.zeros(last + 1)
    else:
        states, closed = np.array([state_input(each, actions) for each in demonstration.states]), columns[ACTION][:, -1]
        poses = np.array([to_axes(Pose.from_vector(row[:7])) for row in columns[STATE]])
        places = (columns[JOINTS] if actions == "joints" else poses)[later]
    flags, stride = np.column_stack([closed, later == last]), max(1, round(_CHUNK_SAMPLE_PERIOD * fps))
    ahead = {t: np.minimum(t + steps, last) for t in sorted({0, *range(demonstration.index % stride, last, stride)})}
    return _lesson(demonstration, ((t, states[t], places[at], flags[at], 1 + 0 * steps) for t, at in ahead.items()))


def _lesson(demonstration: Demonstration, rows: Iterator[_Row]) -> Lesson:
    frames, *columns = zip(*rows, strict=True)
    names = "state", "places", "flags", "weights"
    return Lesson(
        demonstration, frames, {n: np.array(each, np.float32) for n, each in zip(names, columns, strict=True)}
    )


def join(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
