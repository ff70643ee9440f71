"""Writing a recording from a lab's own format."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import Setup
from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import UNLIMITED, CameraSpec, PoseVector, Rig
from ocr_rt.storage.locks import locked_folder
from ocr_rt.storage.typed_numbers import require_metres, require_unit

_REACH, _FURTHEST, _OPEN = 0.4, 3.0, 0.08  # m: from a joint to the tool, roughly; a limit; between open fingers


def write_episode(
    folder: str | os.PathLike[str],
    images: Mapping[str, Iterable[np.ndarray]],
    poses: ArrayLike,
    closed: ArrayLike,
    *,
    fps: float,
    robot: str,
    flange_from_tool: PoseVector,
    joints: ArrayLike | None = None,
    instruction: str = "",
) -> None:
    """Adds an episode of T steps to the recording in `folder`, or starts one there.

    images: by camera, T arrays uint8 (H, W, 3) in RGB order.
    poses: (T, 7), the tool in the base's frame, as x, y, z in metres and qx, qy, qz, qw.
    closed: (T), whether the gripper has been told to close.
    joints: (T, 7) in radians, for a policy in joint space.
    """
    states = _states(np.array(poses, float), np.array(closed), joints, fps)
    streams = {name: iter(each) for name, each in images.items()}
    first = {name: rgb for name, each in streams.items() for rgb in islice(each, 1)}
    if not first or len(first) < len(streams):
        raise UsageError("An episode needs a camera, with an image for each step.")
    cameras = tuple(CameraSpec(name=n, device=n, width=rgb.shape[1], height=rgb.shape[0]) for n, rgb in first.items())
    rig = Rig(robot=robot, flange_from_tool=flange_from_tool, limits=UNLIMITED, cameras=cameras)
    with locked_folder(Path(folder)), Recorder(Path(folder), Setup(rig=rig, fps=fps)).episode(instruction) as episode:
        rows = zip(*(chain([first[name]], each) for name, each in streams.items()), strict=False)
        for (state, following), rgbs in zip(pairwise([*states, states[-1]]), rows, strict=False):
            frames = {name: Frame(rgb) for name, rgb in zip(streams, rgbs, strict=True)}
            episode.add(Observation(frames, state), Waypoint(following.base_from_tool, following.gripper_closed))
        if len(episode.rows) < len(states) or any(next(each, None) is not None for each in streams.values()):
            raise UsageError(f"There are {len(states)} poses, and another number of images.")


def _states(poses: np.ndarray, closed: np.ndarray, joints: ArrayLike | None, fps: float) -> list[RobotState]:
    angles = np.zeros((len(poses), 7)) if joints is None else np.array(joints, float)
    try:
        if poses.shape[1:] != (7,) or angles.shape != poses.shape or closed.shape != poses.shape[:1] or len(poses) < 2:
            raise ValueError(f"poses, joints and closed are {poses.shape}, {angles.shape} and {closed.shape}")
        if not (np.isfinite([poses, angles]).all() and np.isin(closed, [0, 1]).all()):
            raise ValueError("its numbers must be finite, and closed true or false")
        for pose in poses.tolist():
            require_metres(pose[:3], _FURTHEST)
            require_unit(pose[3:])
    except ValueError as error:
        raise UsageError(f"The episode cannot be written: {error}.") from error
    speeds = pausing_speeds(poses[:, :3], fps) if joints is None else np.gradient(angles, 1 / fps, axis=0)
    rows = zip(poses, closed.astype(bool).tolist(), angles, speeds, strict=True)
    return [RobotState(Pose.from_vector(pose), _OPEN * (not shut), shut, False, *rest) for pose, shut, *rest in rows]


def pausing_speeds(positions: np.ndarray, fps: float) -> np.ndarray:
    """(T, 7): joint speeds that pause when the tool does, for data that has none."""
    return np.tile(np.linalg.norm(np.gradient(positions, axis=0), axis=1, keepdims=True) * fps / _REACH, 7)
