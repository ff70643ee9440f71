"""What the numbers of another lab's data set mean. Each is declared, and none is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.episodes.catalogue import Columns
from ocr_rt.episodes.recording import ACTION, JOINT_SPEEDS, JOINTS, STATE
from ocr_rt.episodes.writer import pausing_speeds
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.geometry import Pose
from ocr_rt.rig import FRANKA_HAND, PoseVector
from ocr_rt.rig.kinematics import FRANKAS, base_from_flange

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
}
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
            pattern, words = _FORMS[key := key.lower()]
            value = value if value.startswith("euler-") else value.lower()
            if not re.fullmatch(pattern, value) or fixed.get(key, value) != value:
                raise UsageError(f"--declare {text!r} is not valid. {key} is {fixed.get(key, words)}.")
            declared[key] = value
        return cls(declared)

    @property
    def undeclared(self) -> tuple[str, ...]:
        needless = {"base", "units", "rotation"} if self.declared.get("space") == "joints" else set()
        needless |= {"angles"} if self.declared.get("rotation") in ("xyzw", "wxyz") else set()
        return tuple(key for key in _FORMS if key not in {*self.declared, *needless})

    @property
    def readable(self) -> bool:
        return set(self.undeclared) <= set(_PLACING)

    @property
    def flange_from_tool(self) -> PoseVector:
        named = {"flange": (0, 0, 0, 0, 0, 0, 1), "franka-hand": FRANKA_HAND}
        tool = self.declared.get("tool", "flange")
        return tuple(named.get(tool) or map(float, tool.split(",")))  # type: ignore[return-value]

    def convert(self, columns: Columns, fps: float) -> Columns:
        """Into a recording's columns. A row holds the pose or the joints, and then the gripper."""
        try:
            (places, grips), (goals, commands) = (self._split(columns[name], name) for name in (STATE, ACTION))
            joints = columns.get(JOINTS, np.zeros((len(places), 7)))
            delta = self.declared["actions"] == "delta"
            if self.declared["space"] == "joints":
                joints, goals = self._radians(places), self._radians(goals + delta * places)
                poses, targets = self._from_joints(joints), self._from_joints(goals)
            else:
                (position, rotation), (goal, turn) = self._from_poses(places), self._from_poses(goals)
                goal, turn = (position + goal, turn * rotation) if delta else (goal, turn)
                base = np.array(self.declared.get("base", "0,0,0").split(","), float)
                poses, targets = (np.hstack([p - base, r.as_quat()]) for p, r in ((position, rotation), (goal, turn)))
        except ValueError as error:
            raise SourceError(f"Its numbers are not as declared: {error}") from error
        if np.abs(poses[:, :3]).max() > _FURTHEST:
            raise SourceError(f"Its tool is {np.abs(poses[:, :3]).max():.0f} m from the base. Are the units mm?")
        closed = commands > 0.5
        was_closed = np.append(grips[0] > 0.5, closed[:-1])
        moving = np.abs(np.gradient(grips)) * fps > 0.5
        return {
            STATE: np.column_stack([poses, _WIDTH * (1 - grips), was_closed, moving]),
            JOINTS: joints,
            JOINT_SPEEDS: columns.get(JOINT_SPEEDS, pausing_speeds(poses[:, :3], fps)),
            ACTION: np.column_stack([targets, closed]),
        }

    def _split(self, rows: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The places, and the gripper from 0 for open to 1 for closed."""
        size = 7 if self.declared["space"] == "joints" or self.declared["rotation"] in ("xyzw", "wxyz") else 6
        opened, closed = map(float, self.declared["gripper"].split(":"))
        if rows.shape[1] != size + 1 or opened == closed:
            raise ValueError(f"{name} has {rows.shape[1]} values, and should have {size} and a gripper that moves.")
        return rows[:, :-1], np.clip((rows[:, -1] - opened) / (closed - opened), 0, 1)

    def _radians(self, angles: np.ndarray) -> np.ndarray:
        return np.radians(angles) if self.declared["angles"] == "deg" else angles

    def _from_joints(self, joints: np.ndarray) -> np.ndarray:
        if self.declared.get("robot", FRANKAS[0]) not in FRANKAS:
            raise ValueError(f"only the joints of {' and '.join(FRANKAS)} can be turned into poses.")
        tool = Pose.from_vector(self.flange_from_tool)
        return np.array([(base_from_flange(row) * tool).vector for row in joints])

    def _from_poses(self, rows: np.ndarray) -> tuple[np.ndarray, Rotation]:
        positions, turns = rows[:, :3] * {"m": 1, "mm": 0.001}[self.declared["units"]], rows[:, 3:]
        if (form := self.declared["rotation"]) in ("xyzw", "wxyz"):
            return positions, Rotation.from_quat(np.roll(turns, -form.startswith("w"), axis=1))
        if form == "rotvec":
            return positions, Rotation.from_rotvec(self._radians(turns))
        return positions, Rotation.from_euler(form.removeprefix("euler-"), self._radians(turns))
