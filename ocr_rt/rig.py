"""What belongs to one installation."""

from __future__ import annotations

import numpy as np
from pydantic import PositiveFloat, model_validator

from ocr_rt.errors import PlanError
from ocr_rt.schema import Record

Point = tuple[float, float, float]
PoseVector = tuple[float, float, float, float, float, float, float]  # x, y, z, qx, qy, qz, qw


class Workspace(Record):
    """The box, in the base's frame, that the tool stays in."""

    low: Point
    high: Point

    @model_validator(mode="after")
    def _is_a_box(self) -> Workspace:
        if np.any(np.greater(self.low, self.high)):
            raise ValueError("low must not exceed high")
        return self


class Limits(Record):
    workspace: Workspace
    speed: PositiveFloat  # m/s
    turn_rate: PositiveFloat  # rad/s

    def within(self, workspace: Workspace) -> Limits:
        """These limits, cut down to `workspace`. They can only get tighter."""
        low = np.maximum(self.workspace.low, workspace.low)
        high = np.minimum(self.workspace.high, workspace.high)
        if np.any(low > high):
            raise PlanError("The plan's workspace lies outside the rig's. Train it on this rig's demonstrations.")
        return self.model_copy(update={"workspace": Workspace(low=tuple(low), high=tuple(high))})


class CameraCalibration(Record):
    """A pinhole, with OpenCV's axes."""

    name: str
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    base_from_camera: PoseVector


class Rig(Record):
    robot: str
    sim_task: str | None  # None for a real rig
    flange_from_tool: PoseVector
    limits: Limits
    camera: CameraCalibration
