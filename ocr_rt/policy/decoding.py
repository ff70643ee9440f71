"""From a network's outputs to a prediction."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ocr_rt.errors import SafetyStop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.action_space import ActionSpace
from ocr_rt.policy.spec import ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT, PolicySpec
from ocr_rt.policy.waypoints import Prediction, Waypoint


def decode(
    outputs: Mapping[str, np.ndarray], state: Any, policy: PolicySpec, space: ActionSpace[Any]
) -> Prediction[Any]:
    actions, logits = outputs[ACTIONS_OUTPUT], outputs[GRIPPER_AND_DONE_OUTPUT]
    if not np.isfinite(logits).all():  # as a comparison, NaN would read as "open the gripper"
        raise SafetyStop("The policy's gripper command is not finite. The arm was stopped.")
    closed, done = (logits > 0).T.tolist()
    if policy.actions == "steps":
        return replace(space.decode(actions, closed, done[-1], 1 / policy.rate_hz), renewal=policy.renewal)
    on_the_way = [state.gripper_closed] * (len(actions) - 1)
    keyframes = space.decode(actions, on_the_way + closed, done[-1], None)
    return _with_pre_grasp(keyframes, state, policy.pre_grasp) if policy.pre_grasp else keyframes


def _with_pre_grasp(keyframes: Prediction[Waypoint], state: RobotState, height: float) -> Prediction[Waypoint]:
    *on_the_way, last = keyframes.points
    if state.gripper_closed or not last.gripper_closed:
        return keyframes
    grasp = last.base_from_tool
    above = Waypoint(Pose(grasp.position + np.array([0, 0, height]), grasp.quaternion), gripper_closed=False)
    return replace(keyframes, points=(*on_the_way, above, last))
