"""What a rig gives a policy at one instant."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.rig import CameraSpec, Intrinsics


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
    joints: np.ndarray = field(default_factory=lambda: np.zeros(7))  # rad
    joint_speeds: np.ndarray = field(default_factory=lambda: np.zeros(7))  # rad/s


@dataclass(frozen=True, eq=False)
class Observation:
    frames: Mapping[str, Frame]  # by camera name
    state: RobotState | None = None
    instruction: str = ""


def placed(frame: Frame, camera: CameraSpec, state: RobotState) -> Frame:
    """With the camera's lens and pose, as far as they are known."""
    pose = Pose.from_vector(camera.mount_from_camera) if camera.mount_from_camera else None
    pose = state.base_from_tool * pose if pose and camera.mount == "tool" else pose
    return replace(frame, lens=camera.intrinsics, base_from_camera=pose)
