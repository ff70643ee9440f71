"""The tool's pose in the base's frame, and a gripper that is open or closed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ocr_rt.errors import FarFromDemonstrations, PlanError, UsageError
from ocr_rt.geometry import Pose, from_axes, to_axes
from ocr_rt.observation import RobotState, require_possible_state
from ocr_rt.policy.action_space import ActionSpace, Codec, read_vector
from ocr_rt.policy.columns import (
    ACTION,
    JOINTS,
    POSE_NAMES,
    STATE,
    Columns,
    action_row,
    numbered,
    state_of,
    states_of,
)
from ocr_rt.policy.conventions import GRIPPER_SPEED, Conventions
from ocr_rt.policy.guards import Guard, ToolGuard
from ocr_rt.policy.spec import ToolRanges
from ocr_rt.policy.waypoints import Waypoint, Waypoints, interpolate_waypoints
from ocr_rt.rig import Workspace

_TURN_MARGIN = 0.2  # rad beyond the demonstrations' widest turn
_FAR = 0.5  # m outside the demonstrations' workspace


class Space(ActionSpace[Waypoint]):
    """A rotation is encoded as two axes, which unlike a quaternion are continuous."""

    reads_poses = True
    begins_with_position = True
    unit = "mm"
    joints_needed = 0  # in a state

    def encode_state(self, state: RobotState) -> np.ndarray:
        return np.append(self.encode_place(state), [state.gripper_width, state.gripper_closed])

    def encode_place(self, state: RobotState) -> np.ndarray:
        """(P): the action that leads to this state."""
        return to_axes(state.base_from_tool)

    def encode_actions(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """A step is where the arm was a frame later: a command leads an arm by an amount that is particular to its
        controller."""
        places = np.array([self.encode_place(state) for state in states_of(columns)])
        return np.vstack([places[1:], places[-1:]]), columns[ACTION][:, -1]

    def origin(self) -> np.ndarray:
        size = self.joints_needed or 9
        return np.eye(size + 2, size)

    def error(self, predicted: np.ndarray, demonstrated: np.ndarray) -> float:
        return float(1000 * np.linalg.norm((predicted - demonstrated)[:, :3], axis=1).mean())

    def decode(self, actions: np.ndarray, closed: Sequence[bool], done: bool, period: float | None) -> Waypoints:
        return Waypoints(tuple(map(Waypoint, from_axes(actions), closed)), done, period)

    def interpolate(self, points: Sequence[Waypoint], position: float, current: int) -> Waypoint:
        return interpolate_waypoints(points, position, current)

    def codec(self) -> Codec[Waypoint]:
        workspace = self.tool.limits.workspace
        if self.spec.declared and self.spec.names:
            return _Declared(Conventions(self.spec.declared), self.spec.names.state, workspace, self.rate_hz)
        return _Recorded(workspace, self.joints_needed)

    def guard(self) -> Guard[Waypoint]:
        tool = self.tool
        turns = (Pose.from_vector(tool.start), tool.widest_turn + _TURN_MARGIN) if tool.start else None
        return ToolGuard(tool.limits, 1 / self.rate_hz, turns)

    def state_after(self, action: Waypoint, state: RobotState) -> RobotState:
        joints = state.joints if action.joints is None else action.joints
        return replace(state, base_from_tool=action.base_from_tool, joints=joints)

    @property
    def tool(self) -> ToolRanges:
        if self.spec.tool is None:
            raise PlanError("The plan does not say where its tool went. Run `ocr-rt train DEMOS --engine PLAN` again.")
        return self.spec.tool


class _Recorded(Codec[Waypoint]):
    """The rows of ocr-rt's own recordings."""

    def __init__(self, workspace: Workspace, joints: int) -> None:
        self._workspace, self._joint_names = workspace, numbered("joint", joints)

    def read_state(self, observation: Mapping[str, Any]) -> RobotState:
        row = read_vector(observation, STATE, POSE_NAMES.state)
        joints = read_vector(observation, JOINTS, self._joint_names) if self._joint_names else np.zeros(0)
        return _checked(state_of(row, joints, np.zeros(0)), self._workspace)

    def write_action(self, action: Waypoint, state: RobotState) -> np.ndarray:
        return action_row(action)


class _Declared(Codec[Waypoint]):
    """The rows of another lab's data set. They do not say what the gripper was told, so that is remembered."""

    def __init__(self, conventions: Conventions, names: Sequence[str], workspace: Workspace, rate_hz: float) -> None:
        self._conventions, self._names, self._workspace, self._rate_hz = conventions, names, workspace, rate_hz
        self._told_to_close: bool | None = None
        self._just_told = False
        self._grip: float | None = None

    def read_state(self, observation: Mapping[str, Any]) -> RobotState:
        row = read_vector(observation, STATE, self._names)
        try:
            (pose,), (joints,), (grip,) = self._conventions.read_states(row[None])
        except ValueError as error:
            raise UsageError(f"{STATE} is not as it was declared: {error}") from error
        is_moving = self._just_told or (
            self._grip is not None and abs(grip - self._grip) * self._rate_hz > GRIPPER_SPEED
        )
        is_closed = bool(grip > 0.5) if self._told_to_close is None else self._told_to_close
        self._grip, self._just_told = grip, False
        state = RobotState(Pose.from_vector(pose), self._conventions.width(grip), is_closed, bool(is_moving), joints)
        return _checked(state, self._workspace)

    def write_action(self, action: Waypoint, state: RobotState) -> np.ndarray:
        self._just_told |= action.gripper_closed != state.gripper_closed
        self._told_to_close = action.gripper_closed
        return self._conventions.write_action(action, state)


def _checked(state: RobotState, workspace: Workspace) -> RobotState:
    require_possible_state(state)
    tool = state.base_from_tool
    if tool.distance(workspace.nearest(tool)) > _FAR:
        raise FarFromDemonstrations(
            f"{STATE} is far outside the demonstrations: the tool is at {tool.position.round(3).tolist()}, and kept "
            f"within {workspace} in them. Is it in another frame, or of another robot?"
        )
    return state
