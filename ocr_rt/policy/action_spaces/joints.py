"""A Franka's joints. They are turned into the tool's poses, so that the same limits and the same driver serve."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.action_spaces import cartesian
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig.kinematics import JOINT_COUNT, base_from_flange

_MOST_COMPARED = 200  # actions


class Space(cartesian.Space):
    begins_with_position = False
    joints_needed = JOINT_COUNT

    def encode_place(self, state: RobotState) -> np.ndarray:
        if len(state.joints) != JOINT_COUNT:
            raise UsageError(f"A policy of joints needs {JOINT_COUNT} of them, and this state has {len(state.joints)}.")
        return state.joints

    def error(self, predicted: np.ndarray, demonstrated: np.ndarray) -> float:
        every = 1 + len(predicted) // _MOST_COMPARED
        return super().error(_flange_positions(predicted[::every]), _flange_positions(demonstrated[::every]))

    def decode(self, actions: np.ndarray, closed: Sequence[bool], done: bool, period: float | None) -> Waypoints:
        tool = Pose.from_vector(self.tool.flange_from_tool)
        rows = zip(actions.astype(float), closed, strict=True)
        return Waypoints(
            tuple(Waypoint(base_from_flange(row) * tool, shut, joints=row) for row, shut in rows), done, period
        )


def _flange_positions(joints: np.ndarray) -> np.ndarray:
    return np.array([base_from_flange(row).position for row in joints])
