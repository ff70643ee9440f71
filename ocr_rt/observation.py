"""What a rig gives a policy at one instant."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.rig import CameraSpec, Intrinsics
from ocr_rt.storage.typed_numbers import require_metres, require_unit

MAX_SIDE = 4096  # pixels
_FURTHEST, _FURTHEST_CAMERA = 3.0, 30.0  # m; a phone's odometry can begin rooms away
_WIDEST_GRIPPER = 0.5  # m


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: np.ndarray  # uint8 (H, W, 3)
    depth: np.ndarray | None = None  # float32 (H, W), metres along the optical axis; 0 where unknown
    time: float | None = None  # seconds, on any clock that its camera keeps to
    lens: Intrinsics | None = None  # like depth and the pose, only a point cloud needs it
    base_from_camera: Pose | None = None  # z is up; for a phone, the base is wherever its odometry began


@dataclass(frozen=True, eq=False)
class RobotState:
    base_from_tool: Pose
    gripper_width: float  # metres between the fingers
    gripper_closed: bool  # what the gripper was last told, whatever it holds
    gripper_moving: bool = False
    joints: np.ndarray = field(default_factory=lambda: np.zeros(0))  # rad; as many as it has, or none
    joint_speeds: np.ndarray = field(default_factory=lambda: np.zeros(0))  # rad/s


@dataclass(frozen=True, eq=False)
class Observation:
    frames: Mapping[str, Frame]  # by camera name
    state: Any = None  # a RobotState; or a vector, from a robot that has its own; or None, with no robot
    instruction: str = ""


def require_possible_pose(pose: Pose, subject: str, furthest: float = _FURTHEST) -> None:
    values = pose.vector.tolist()
    try:
        if not all(map(math.isfinite, values)):
            raise ValueError(f"{values} is not finite")
        require_metres(values[:3], furthest)
        require_unit(values[3:])
    except ValueError as error:
        raise UsageError(f"{subject} is not possible: {error}.") from error


def require_possible_state(state: RobotState) -> None:
    """Catches other units, and values that are not finite. A policy would answer either without complaint."""
    require_possible_pose(state.base_from_tool, "The tool's pose")
    if not abs(state.gripper_width) <= _WIDEST_GRIPPER:
        raise UsageError(f"The gripper's width, {state.gripper_width:g}, is not possible. It must be in metres.")
    if not np.abs(state.joints).max(initial=0) <= 2 * np.pi:
        raise UsageError(f"The joints {state.joints.tolist()} are not possible. They must be in radians.")


def require_possible_depth(frame: Frame) -> None:
    if frame.depth is not None and frame.depth.dtype.kind != "f":
        raise UsageError(f"Depth must be float32 metres, and this is {frame.depth.dtype}. Multiply it by its scale.")
    if frame.depth is not None:
        sample = frame.depth[::32, ::32]
        known = sample[sample > 0]
        if known.size and known.min() > _FURTHEST_CAMERA:
            raise UsageError(f"The nearest depth is {known.min():g}. Is it in millimetres? It must be in metres.")
    if frame.base_from_camera:
        require_possible_pose(frame.base_from_camera, "The camera's pose", _FURTHEST_CAMERA)


def placed(frame: Frame, camera: CameraSpec, state: RobotState) -> Frame:
    """With the camera's lens and pose, as far as they are known."""
    pose = Pose.from_vector(camera.mount_from_camera) if camera.mount_from_camera else None
    pose = state.base_from_tool * pose if pose and camera.mount == "tool" else pose
    return replace(frame, lens=camera.intrinsics, base_from_camera=pose)
