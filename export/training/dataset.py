"""Demonstrations as a policy's inputs and targets. The slots come from the plan's own graphs."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ocr_rt.episodes.video import Video
from ocr_rt.files import cache_folder, fingerprint, write_bytes
from ocr_rt.geometry import to_axes
from ocr_rt.observation import RobotState
from ocr_rt.pipeline import Pipeline
from ocr_rt.policy.inputs import INPUTS

from .keyframes import Stroke, fit_keyframes, sample_frames

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Demonstration:
    index: int
    video: Video
    states: Sequence[RobotState]
    strokes: Sequence[Stroke]


def examples(demonstration: Demonstration, pipeline: Pipeline, waypoints: int) -> Arrays:
    """One row a sampled frame: each of INPUTS, then poses (W, 9), flags (2) and ahead (W), which is 1 for the
    waypoints not yet passed."""
    states, frames, poses, flags, ahead = demonstration.states, [], [], [], []
    for stroke in demonstration.strokes:
        keyframes = fit_keyframes(stroke, states, waypoints)
        for frame in sample_frames(stroke, demonstration.video.fps, demonstration.index):
            frames.append(frame)
            poses.append([to_axes(states[keyframe].base_from_tool) for keyframe in keyframes])
            flags.append([stroke.closed_after, stroke.final])
            ahead.append([frame <= keyframe for keyframe in keyframes])
    targets = {"poses": poses, "flags": flags, "ahead": ahead}
    return _inputs(demonstration, frames, pipeline) | {
        name: np.array(rows, np.float32) for name, rows in targets.items()
    }


def _inputs(demonstration: Demonstration, frames: list[int], pipeline: Pipeline) -> Arrays:
    """Kept on disk, so that an interrupted or repeated `train` does not encode an episode again."""
    states = [demonstration.states[frame] for frame in frames]
    robot = [
        (state.base_from_tool.vector.tolist(), float(state.gripper_width), state.gripper_closed) for state in states
    ]
    perception = pipeline.manifest.perception.id, pipeline.backend.shortcuts, list(INPUTS)
    path = cache_folder("slots") / f"{fingerprint(perception, demonstration.video.checksum, frames, robot)}.npz"
    if not path.exists():
        pipeline.reset()
        rows = []
        for frame, state in zip(demonstration.video.frames_at(frames), states, strict=True):
            slots = pipeline.encode(frame.rgb, time=frame.time)
            rows.append({name: compute(slots, state) for name, compute in INPUTS.items()})
        columns = {name: np.array([row[name] for row in rows], np.float32) for name in INPUTS}
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **columns)
        write_bytes(path, buffer.getvalue())
    with np.load(path) as stored:
        return {name: stored[name] for name in INPUTS}


def join(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
