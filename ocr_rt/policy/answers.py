"""From a policy's outputs to waypoints."""

from collections.abc import Mapping

import numpy as np

from ocr_rt.errors import SafetyStop
from ocr_rt.geometry import Pose, from_axes
from ocr_rt.observation import RobotState
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig.kinematics import base_from_flange


def waypoints(outputs: Mapping[str, np.ndarray], state: RobotState, spec: PolicySpec, tool: Pose) -> Waypoints:
    """`places` has a row for each waypoint. `flags` has the logits that the gripper is closed and that the task is
    done: for each step, or for the last keyframe alone. `tool` is in the flange's frame."""
    places, flags = outputs["places"], outputs["flags"]
    if not np.isfinite(flags).all():  # as a comparison, NaN would read as "open the gripper"
        raise SafetyStop("The policy's gripper command is not finite. The arm was stopped.")
    poses = [base_from_flange(row) * tool for row in places] if spec.actions == "joints" else from_axes(places)
    closed, done = (flags > 0).T.tolist()
    closed = [state.gripper_closed] * (len(poses) - len(closed)) + closed
    points = [Waypoint(*each) for each in zip(poses, closed, strict=True)]
    if spec.pre_grasp and closed[-1] and not state.gripper_closed:
        above = poses[-1].position + np.array([0, 0, spec.pre_grasp])
        points.insert(-1, Waypoint(Pose(above, poses[-1].quaternion), False))
    return Waypoints(tuple(points), done[-1], None if spec.actions == "keyframes" else 1 / spec.rate_hz)
