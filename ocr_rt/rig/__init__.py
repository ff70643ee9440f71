"""What belongs to one installation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ocr_rt.errors import PlanError
from ocr_rt.geometry import Pose
from ocr_rt.storage.schema import Record

Point = tuple[float, float, float]
PoseVector = tuple[float, float, float, float, float, float, float]  # x, y, z, qx, qy, qz, qw

FRANKA_HAND: PoseVector = (0.0, 0.0, 0.1034, 0.0, 0.0, -0.3826834, 0.9238795)  # between its fingertips
NO_TOOL: PoseVector = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)  # the flange itself
LEAST_GRIP_FORCE = 30.0  # N; the Franka Hand takes a lower one without complaint, and grips with this
COLLISION_MARGIN = 10.0  # N over the force limit, at which the robot's own reflex stops it
FISHEYE = "kannala_brandt4"
HUMAN = "human"  # the robot of a plan that was learned from a hand
_SAME_DISTANCE, _SAME_ANGLE = 0.001, 0.005  # m, rad


class Workspace(Record):
    """The box, in the base's frame, that the tool stays in."""

    low: Point
    high: Point

    @model_validator(mode="after")
    def _is_a_box(self) -> Workspace:
        if np.any(np.greater(self.low, self.high)):
            raise ValueError("low must not exceed high")
        return self

    def nearest(self, pose: Pose) -> Pose:
        return Pose(np.clip(pose.position, self.low, self.high), pose.quaternion)

    def __str__(self) -> str:
        sides = zip("xyz", self.low, self.high, strict=True)
        return ", ".join(f"{axis} {low:.3f} to {high:.3f}" for axis, low, high in sides) + " m"


class Limits(Record):
    workspace: Workspace
    speed: PositiveFloat = 0.15  # m/s
    turn_rate: PositiveFloat = 0.6  # rad/s
    force: PositiveFloat = 25.0  # N with which the arm pushes against what blocks it

    def within(self, workspace: Workspace) -> Limits:
        """These limits, cut down to `workspace`. They can only get tighter."""
        low = np.maximum(self.workspace.low, workspace.low)
        high = np.minimum(self.workspace.high, workspace.high)
        if np.any(low > high):
            raise PlanError("The plan's workspace lies outside the rig's. Train it on this rig's demonstrations.")
        return self.model_copy(update={"workspace": Workspace(low=tuple(low), high=tuple(high))})


UNLIMITED = Limits(workspace=Workspace(low=(-3, -3, -3), high=(3, 3, 3)))  # for another lab's data; a rig file's apply


class Intrinsics(Record):
    """A pinhole, with OpenCV's axes."""

    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    model: str = "none"  # of the distortion, by librealsense's names
    distortion: tuple[float, ...] = ()

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def _coefficients(self) -> np.ndarray:
        return np.array([*self.distortion, *[0.0] * 8][: 4 if self.model == FISHEYE else 8])

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """For x and y (N, 2): where they would be at unit depth."""
        undistort = cv2.fisheye.undistortPoints if self.model == FISHEYE else cv2.undistortPoints
        return undistort(pixels.reshape(-1, 1, 2).astype(float), self.matrix, self._coefficients).reshape(-1, 2)

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels (N, 2) of points (N, 3) in the camera's frame."""
        project, zero = cv2.fisheye.projectPoints if self.model == FISHEYE else cv2.projectPoints, np.zeros(3)
        return project(points[:, None].astype(float), zero, zero, self.matrix, self._coefficients)[0].reshape(-1, 2)

    def lift(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """(N, 3), in the camera's frame."""
        return np.column_stack([self.rays(pixels) * depths[:, None], depths])


class CameraSpec(Record):
    name: str
    device: str  # as --camera takes it
    width: PositiveInt
    height: PositiveInt
    intrinsics: Intrinsics | None = None
    depth_scale: PositiveFloat | None = None  # metres a unit; None without depth
    mount: Literal["base", "tool"] = "base"
    mount_from_camera: PoseVector | None = None


class Rig(Record):
    robot: str
    sim_task: str | None = None  # None for a real rig
    flange_from_tool: PoseVector
    limits: Limits
    table_height: float = 0.0  # the limits' workspace ends there
    home: PoseVector | None = None
    payload: NonNegativeFloat = 0.0  # kg, beyond the end effector that the robot is set up with
    payload_centre: Point = (0.0, 0.0, 0.0)  # in the flange's frame
    grip_force: PositiveFloat = LEAST_GRIP_FORCE  # N
    cameras: tuple[CameraSpec, ...] = ()

    def with_cameras(self, names: Sequence[str]) -> Rig:
        by_name = {camera.name: camera for camera in self.cameras}
        return self.model_copy(update={"cameras": tuple(by_name[name] for name in names if name in by_name)})

    def differences(self, other: Rig) -> list[str]:
        """What would make the two rigs' demonstrations unlike. Limits and a later calibration do not."""
        views = [[(each.name, each.device, each.mount) for each in rig.cameras] for rig in (self, other)]
        poses = [(a.mount_from_camera, b.mount_from_camera) for a, b in zip(self.cameras, other.cameras, strict=False)]
        same = {
            "robot": self.robot == other.robot,
            "scene": self.sim_task == other.sim_task,
            "tool frame": same_pose(self.flange_from_tool, other.flange_from_tool),
            "camera": views[0] == views[1] and all(same_pose(a, b, 10) for a, b in poses if a and b),
        }
        return [name for name, agrees in same.items() if not agrees]


def same_pose(one: PoseVector, other: PoseVector, slack: float = 1) -> bool:
    a, b = Pose.from_vector(one), Pose.from_vector(other)
    return a.distance(b) <= slack * _SAME_DISTANCE and a.angle(b) <= slack * _SAME_ANGLE
