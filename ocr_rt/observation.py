"""What a rig gives a policy at one instant."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ocr_rt.geometry import Pose


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: np.ndarray  # uint8 (H, W, 3)
    depth: np.ndarray | None = None  # float32 (H, W), metres along the optical axis; 0 where unknown
    time: float | None = None  # seconds, on any clock that its camera keeps to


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
