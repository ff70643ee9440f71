"""Writing a recording from a lab's own format."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import SETUP, Setup, read_setup
from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState, require_possible_state
from ocr_rt.policy.columns import VectorNames, numbered
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import NO_TOOL, UNLIMITED, CameraSpec, PoseVector, Rig
from ocr_rt.storage.locks import locked_folder

_Step = tuple[Any, Any]  # a state and an action


def write_episode(
    folder: str | os.PathLike[str],
    images: Mapping[str, Iterable[np.ndarray]],
    poses: ArrayLike | None = None,
    closed: ArrayLike | None = None,
    *,
    fps: float,
    robot: str,
    instruction: str = "",
    flange_from_tool: PoseVector | None = None,
    joints: ArrayLike | None = None,
    gripper_widths: ArrayLike | None = None,
    states: ArrayLike | None = None,
    actions: ArrayLike | None = None,
    state_names: Sequence[str] = (),
    action_names: Sequence[str] = (),
) -> None:
    """Adds an episode of T steps to the recording in `folder`, or starts one there.

    images: by camera, T arrays uint8 (H, W, 3) in RGB order.

    Give any robot's own numbers:
    states, actions: (T, S) and (T, A), with their names if you have them.

    Or give a tool's poses, with `flange_from_tool`:
    poses: (T, 7), in the base's frame, as x, y, z in metres and qx, qy, qz, qw.
    closed: (T), whether the gripper has been told to close.
    joints: (T, n) in radians, for a policy in joint space.
    gripper_widths: (T) in metres. Without them the width is stored as 0, and a policy does not read it.
    """
    folder, names, joint_count = Path(folder), None, 0
    of_a_tool = poses, closed, flange_from_tool
    if states is not None and actions is not None and all(x is None for x in (*of_a_tool, joints, gripper_widths)):
        steps, names = _vector_steps(states, actions, state_names, action_names)
    elif states is None and actions is None and all(x is not None for x in of_a_tool):
        steps = _tool_steps(poses, closed, joints, gripper_widths, fps)
        joint_count = len(steps[0][0].joints)
    else:
        raise UsageError("Give either states and actions, or poses, closed and flange_from_tool.")

    streams = {name: iter(each) for name, each in images.items()}
    first = {name: rgb for name, each in streams.items() for rgb in islice(each, 1)}
    if not first or len(first) < len(streams):
        raise UsageError("An episode needs a camera, with an image for each step.")
    cameras = tuple(CameraSpec(name=n, device=n, width=rgb.shape[1], height=rgb.shape[0]) for n, rgb in first.items())
    tool = NO_TOOL if flange_from_tool is None else flange_from_tool
    rig = Rig(robot=robot, flange_from_tool=tool, limits=UNLIMITED, cameras=cameras)
    with locked_folder(folder):
        if not joint_count and (folder / SETUP).exists():
            joint_count = read_setup(folder).joints
        recorder = Recorder(folder, Setup(rig=rig, fps=fps, joints=joint_count, vectors=names))
        with recorder.episode(instruction) as episode:
            all_images = zip(*(chain([first[name]], each) for name, each in streams.items()), strict=False)
            for (state, action), rgbs in zip(steps, all_images, strict=False):
                frames = dict(zip(streams, map(Frame, rgbs), strict=True))
                episode.add(Observation(frames, state), action)
            if len(episode.rows) < len(steps) or any(next(each, None) is not None for each in streams.values()):
                raise UsageError(f"There are {len(steps)} steps, and another number of images.")


def _vector_steps(
    states: ArrayLike, actions: ArrayLike, state_names: Sequence[str], action_names: Sequence[str]
) -> tuple[list[_Step], VectorNames]:
    states = _table("states", states, (None, len(state_names) or None))
    actions = _table("actions", actions, (len(states), len(action_names) or None))
    names = VectorNames(
        state=tuple(state_names) or numbered("state", states.shape[1]),
        action=tuple(action_names) or numbered("action", actions.shape[1]),
    )
    return list(zip(states, actions, strict=True)), names


def _tool_steps(poses: Any, closed: Any, joints: Any, widths: Any, fps: float) -> list[_Step]:
    """Each action is the next state."""
    poses = _table("poses", poses, (None, 7))
    count = len(poses)
    closed = _table("closed", closed, (count,))
    if not np.isin(closed, [0, 1]).all():
        raise UsageError("The episode cannot be written: closed must be true or false.")
    widths = np.zeros(count) if widths is None else _table("gripper_widths", widths, (count,))
    joints = np.zeros((count, 0)) if joints is None else _table("joints", joints, (count, None))
    speeds = np.gradient(joints, 1 / fps, axis=0)
    states = [
        RobotState(Pose.from_vector(poses[t]), widths[t], bool(closed[t]), False, joints[t], speeds[t])
        for t in range(count)
    ]
    for state in states:
        require_possible_state(state)
    following = [*states[1:], states[-1]]
    return [
        (now, Waypoint(then.base_from_tool, then.gripper_closed)) for now, then in zip(states, following, strict=True)
    ]


def _table(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    """None in `shape` stands for any size."""
    try:
        table = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"The episode cannot be written: {name} is not a table of numbers.") from error
    fits = table.ndim == len(shape) and all(
        size in (None, found) for size, found in zip(shape, table.shape, strict=True)
    )
    if not fits or len(table) < 2 or not table.size:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise UsageError(
            f"The episode cannot be written: {name} is {table.shape}, and must be ({wanted}), with two steps or more."
        )
    if not np.isfinite(table).all():
        raise UsageError(f"The episode cannot be written: {name} holds values that are not finite.")
    return table
