"""What the numbers of another lab's data set mean. Each is declared, and none is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ocr_rt.errors import SourceError, UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.columns import ACTION, JOINT_SPEEDS, JOINTS, STATE, Columns
from ocr_rt.policy.grips import contradiction, grasps
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import FRANKA_HAND, NO_TOOL, PoseVector
from ocr_rt.rig.kinematics import FRANKAS, JOINT_COUNT, base_from_flange, joints_for

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

GRIPPER_SPEED = 0.5  # of its travel a second, above which it counts as moving
_NUMBER = r"-?\d+(\.\d+)?"
_FORMS = {  # by key: a pattern, and the same in words
    "robot": (r"[\w.-]+", "fr3, panda or another name"),
    "tool": (rf"flange|franka-hand|{_NUMBER}(,{_NUMBER}){{6}}", "flange, franka-hand, or x,y,z,qx,qy,qz,qw"),
    "space": ("pose|joints", "pose or joints"),
    "base": (rf"{_NUMBER}(,{_NUMBER}){{2}}", "x,y,z: where the robot's base is in the poses' frame, in metres"),
    "units": ("m|mm", "m or mm"),
    "rotation": ("xyzw|wxyz|rotvec|euler-([xyz]{3}|[XYZ]{3})", "xyzw, wxyz, rotvec, euler-xyz or euler-ZYX and so on"),
    "angles": ("rad|deg", "rad or deg"),
    "actions": ("absolute|delta", "absolute or delta"),
    "gripper": (f"{_NUMBER}:{_NUMBER}", "OPEN:CLOSED, the two values"),
    "gripper-state": (f"{_NUMBER}:{_NUMBER}", "OPEN:CLOSED, the state's two values"),
}
_QUATERNIONS = "xyzw", "wxyz"
_PLACING = "robot", "tool", "base"  # say where the numbers apply, and are not needed to read them
_WIDTH = 0.08  # m between open fingers
_FURTHEST = 3.0  # m


@dataclass(frozen=True)
class Conventions:
    declared: Mapping[str, str]

    @classmethod
    def parse(cls, texts: Sequence[str], fixed: Mapping[str, str]) -> "Conventions":
        declared = dict(fixed)
        for text in texts:
            key, _, value = "".join(text.split()).partition("=")
            if key.lower() not in _FORMS:
                raise UsageError(f"--declare {text!r} is not known. Write KEY=VALUE, for: {', '.join(_FORMS)}.")
            key = key.lower()
            pattern, words = _FORMS[key]
            value = value if value.startswith("euler-") else value.lower()
            if not re.fullmatch(pattern, value) or fixed.get(key, value) != value:
                raise UsageError(f"--declare {text!r} is not valid. {key} is {fixed.get(key, words)}.")
            declared[key] = value
        return cls(declared)

    @property
    def undeclared(self) -> tuple[str, ...]:
        needless = {"gripper-state"} | ({"base", "units", "rotation"} if self.is_of_joints else set())
        needless |= {"angles"} if self.declared.get("rotation") in _QUATERNIONS else set()
        return tuple(key for key in _FORMS if key not in {*self.declared, *needless})

    @property
    def readable(self) -> bool:
        return set(self.undeclared) <= set(_PLACING)

    @property
    def flange_from_tool(self) -> PoseVector:
        named = {"flange": NO_TOOL, "franka-hand": FRANKA_HAND}
        tool = self.declared.get("tool", "flange")
        return tuple(named.get(tool) or map(float, tool.split(",")))  # type: ignore[return-value]

    @property
    def is_of_joints(self) -> bool:
        return self.declared.get("space") == "joints"

    @property
    def is_delta(self) -> bool:
        return self.declared.get("actions") == "delta"

    def convert(self, columns: Columns, fps: float) -> Columns:
        """Into a recording's columns. A row holds the pose or the joints, and then the gripper."""
        try:
            poses, joints, grips = self.read_states(columns[STATE])
            targets, commands = self._read_actions(columns[ACTION], poses, joints)
        except ValueError as error:
            raise SourceError(f"Its numbers are not as declared: {error}") from error
        if np.abs(poses[:, :3]).max() > _FURTHEST:
            raise SourceError(f"Its tool is {np.abs(poses[:, :3]).max():.0f} m from the base. Are the units mm?")
        closed = grasps(commands)
        was_closed = np.append(grips[0] > (commands[0] / 2 if closed[0] else 0.5), closed[:-1])
        moving = np.abs(np.gradient(grips)) * fps > GRIPPER_SPEED
        converted = {name: columns[name] for name in (JOINTS, JOINT_SPEEDS) if name in columns}
        converted[STATE] = np.column_stack([poses, self.width(grips), was_closed, moving])
        converted[ACTION] = np.column_stack([targets, closed])
        if self.is_of_joints:
            converted[JOINTS] = joints
        return converted

    def fitted_to(self, episodes: Sequence[Columns]) -> "Conventions":
        """Refuses a gripper's range that the data contradicts. In the result, closed is the furthest that the
        demonstrations commanded: a hand that is told to shut on a wide object crushes it."""
        states, actions = (np.concatenate([each[name][:, -1] for each in episodes]) for name in (STATE, ACTION))
        if cause := contradiction(self._shares(states, STATE), self._shares(actions, ACTION)):
            raise UsageError(
                f"The data contradicts the declared gripper: {cause}. It runs from {actions.min():.3g} to "
                f"{actions.max():.3g} in the action, and from {states.min():.3g} to {states.max():.3g} in the state. "
                "Declare gripper=OPEN:CLOSED for the action, and gripper-state=OPEN:CLOSED if the state's are others."
            )
        opened, closed = self._gripper(ACTION)
        furthest = opened + (closed - opened) * min(1, self._shares(actions, ACTION).max())
        if not any(grasps(self._shares(each[ACTION][:, -1], ACTION)).any() for each in episodes):
            return self
        state_range = self.declared.get("gripper-state", self.declared["gripper"])
        return Conventions({**self.declared, "gripper": f"{opened:g}:{furthest:g}", "gripper-state": state_range})

    def read_states(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tool's poses (T, 7); the joints, or (T, 0); and the gripper (T), from 0 for open to 1 for closed."""
        values, grips = self._split(rows, STATE)
        if self.is_of_joints:
            joints = values * self._radians
            return self._poses_of(joints), joints, grips
        positions = values[:, :3] * self._metres - self._base
        return np.hstack([positions, self._read_rotations(values[:, 3:]).as_quat()]), values[:, :0], grips

    def write_action(self, action: Waypoint, state: RobotState) -> np.ndarray:
        """The row that the data set would hold for it."""
        opened, closed = self._gripper(ACTION)
        gripper = closed if action.gripper_closed else opened
        goal, tool = action.base_from_tool, state.base_from_tool
        if self.is_of_joints:
            joints = action.joints
            if joints is None:
                tool_from_flange = np.linalg.inv(Pose.from_vector(self.flange_from_tool).matrix)
                joints = joints_for(goal * Pose.from_matrix(tool_from_flange), near=state.joints)
            return np.append((joints - state.joints if self.is_delta else joints) / self._radians, gripper)
        if self.is_delta:
            position, rotation = goal.position - tool.position, goal.rotation * tool.rotation.inv()
        else:
            position, rotation = goal.position + self._base, goal.rotation
        return np.concatenate([position / self._metres, self._write_rotation(rotation), [gripper]])

    @staticmethod
    def width(grip: Any) -> Any:
        """In metres, of a Franka Hand that is closed as far."""
        return _WIDTH * (1 - grip)

    def _read_actions(self, rows: np.ndarray, poses: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, grips = self._split(rows, ACTION)
        if not self.is_delta:
            return self.read_states(rows)[0], grips
        if self.is_of_joints:
            return self._poses_of(joints + values * self._radians), grips
        rotations = self._read_rotations(values[:, 3:]) * _rotation().from_quat(poses[:, 3:])
        return np.hstack([poses[:, :3] + values[:, :3] * self._metres, rotations.as_quat()]), grips

    def _split(self, rows: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        size = JOINT_COUNT if self.is_of_joints else 7 if self.declared["rotation"] in _QUATERNIONS else 6
        opened, closed = self._gripper(name)
        if rows.shape[1] != size + 1 or opened == closed:
            raise ValueError(f"{name} has {rows.shape[1]} values, and should have {size} and a gripper that moves.")
        return rows[:, :-1], np.clip(self._shares(rows[:, -1], name), 0, 1)

    def _shares(self, values: np.ndarray, name: str) -> np.ndarray:
        """0 for open, and 1 for closed."""
        opened, closed = self._gripper(name)
        return (values - opened) / (closed - opened)

    def _poses_of(self, joints: np.ndarray) -> np.ndarray:
        if self.declared.get("robot", FRANKAS[0]) not in FRANKAS:
            raise ValueError(
                f"only the joints of {' and '.join(FRANKAS)} can be turned into poses. Declare nothing, to learn "
                "another robot's as they are."
            )
        tool = Pose.from_vector(self.flange_from_tool)
        return np.array([(base_from_flange(row) * tool).vector for row in joints])

    def _read_rotations(self, values: np.ndarray) -> "Rotation":
        form = self.declared["rotation"]
        if form in _QUATERNIONS:
            return _rotation().from_quat(np.roll(values, -1, axis=1) if form == "wxyz" else values)
        if form == "rotvec":
            return _rotation().from_rotvec(values * self._radians)
        return _rotation().from_euler(form.removeprefix("euler-"), values * self._radians)

    def _write_rotation(self, rotation: "Rotation") -> np.ndarray:
        form = self.declared["rotation"]
        if form in _QUATERNIONS:
            quaternion = rotation.as_quat(canonical=self.is_delta)
            return np.roll(quaternion, 1) if form == "wxyz" else quaternion
        if form == "rotvec":
            return rotation.as_rotvec() / self._radians
        return rotation.as_euler(form.removeprefix("euler-")) / self._radians

    def _gripper(self, name: str) -> tuple[float, float]:
        key = "gripper-state" if name == STATE and "gripper-state" in self.declared else "gripper"
        opened, closed = self.declared[key].split(":")
        return float(opened), float(closed)

    @property
    def _base(self) -> np.ndarray:
        return np.array(self.declared.get("base", "0,0,0").split(","), float)

    @property
    def _metres(self) -> float:
        """In one of the data's units of length."""
        return 0.001 if self.declared["units"] == "mm" else 1.0

    @property
    def _radians(self) -> float:
        """In one of the data's units of angle."""
        return np.pi / 180 if self.declared["angles"] == "deg" else 1.0


def _rotation() -> "type[Rotation]":
    from scipy.spatial.transform import Rotation  # it takes a while to import, and only another lab's data needs it

    return Rotation
