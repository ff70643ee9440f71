"""Holding the arm when a run stops looking like the demonstrations."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.errors import Doubt
from ocr_rt.manifest import Habits
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoints

JUMP = 0.08  # m from one answer to the next
_CAUSE = 0.02  # of the frame's size, by which an object must have moved to explain a jump
AIR = 0.003  # m between fingers that hold nothing


class Supervisor:
    def __init__(self, habits: Habits, names: Sequence[str]) -> None:
        self._habits, self._names = habits, names
        self.reset()

    def reset(self) -> None:
        self._seen_at: np.ndarray | None = None
        self._before: tuple[np.ndarray, np.ndarray, bool] | None = None
        self._gripping = False

    def check(self, where: np.ndarray, answer: Waypoints, state: RobotState, now: float) -> None:
        """`where` is (cameras, k, 10). Raises Doubt."""
        self._seen_at = np.where(where[..., -1].any(axis=0), now, now if self._seen_at is None else self._seen_at)
        for name, lost, usual in zip(self._names, now - self._seen_at, self._habits.longest_unseen, strict=True):
            if lost > usual:
                raise Doubt(
                    f"{name!r} has been lost for {lost:.1f} s, longer than in any demonstration. The arm holds."
                )

        gripped, self._gripping = self._gripping and not state.gripper_moving, state.gripper_moving
        if gripped and state.gripper_closed and state.gripper_width < AIR < self._habits.narrowest_grip:
            raise Doubt("The gripper has closed on air. The arm holds.")

        goal, before = answer.points[0 if answer.period else -1].base_from_tool.position, self._before
        self._before = None if state.gripper_moving else (goal, where[..., :2].copy(), state.gripper_closed)
        if before and before[2] == state.gripper_closed and not state.gripper_moving and not answer.period:
            jump = np.linalg.norm(goal - before[0])
            if jump > JUMP and np.abs(where[..., :2] - before[1]).max() < _CAUSE:
                raise Doubt(f"The policy's target jumped by {jump:.2f} m, and no object moved. The arm holds.")
