"""States and actions as rows of numbers, under LeRobot's names."""

from collections.abc import Mapping, Sequence

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.storage.schema import Record

Columns = Mapping[str, np.ndarray]  # each float64 (T, n)

IMAGES, TASK = "observation.images.", "task"
STATE, JOINTS, JOINT_SPEEDS = "observation.state", "observation.joints", "observation.joint_speeds"
ACTION = "action"

_POSE = "x", "y", "z", "qx", "qy", "qz", "qw"


class VectorNames(Record):
    """What each value of a state and of an action is called."""

    state: tuple[str, ...]
    action: tuple[str, ...]

    def __str__(self) -> str:
        return f"a state of {described(self.state)} and an action of {described(self.action)}"


POSE_NAMES = VectorNames(
    state=(*_POSE, "gripper_width", "gripper_closed", "gripper_moving"), action=(*_POSE, "gripper_closed")
)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    """Names for values that have none."""
    return tuple(f"{prefix}_{number}" for number in range(1, count + 1))


def described(names: Sequence[str]) -> str:
    shown = names if len(names) <= 12 else [*names[:3], "...", names[-1]]
    return f"{len(names)} values ({', '.join(shown)})"


def state_row(state: RobotState) -> np.ndarray:
    return np.append(state.base_from_tool.vector, [state.gripper_width, state.gripper_closed, state.gripper_moving])


def action_row(action: Waypoint) -> np.ndarray:
    return np.append(action.base_from_tool.vector, action.gripper_closed)


def state_of(row: np.ndarray, joints: np.ndarray, joint_speeds: np.ndarray) -> RobotState:
    return RobotState(Pose.from_vector(row[:7]), row[7], bool(row[8] > 0.5), bool(row[9] > 0.5), joints, joint_speeds)


def action_of(row: np.ndarray) -> Waypoint:
    return Waypoint(Pose.from_vector(row[:7]), bool(row[7] > 0.5))


def states_of(columns: Columns) -> list[RobotState]:
    """Of a table whose states are POSE_NAMES'. It need not have joints."""
    none = np.zeros((len(columns[STATE]), 0))
    rows = zip(columns[STATE], columns.get(JOINTS, none), columns.get(JOINT_SPEEDS, none), strict=True)
    return [state_of(*row) for row in rows]
