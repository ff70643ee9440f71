"""Holding the arm when a run stops looking like the demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ocr_rt.errors import Doubt
from ocr_rt.observation import RobotState
from ocr_rt.policy.spec import DemonstrationStatistics
from ocr_rt.policy.waypoints import Prediction, Waypoint

JUMP = 0.08  # m from one prediction to the next
_CAUSE = 0.02  # of the frame's size, by which an object must have moved to explain a jump
AIR = 0.003  # m between fingers that hold nothing
FIRST_SIGHT = 0.5  # s for which the arm waits to see the objects that the demonstrations begin with


@dataclass(frozen=True)
class _Aim:
    goal: np.ndarray
    centroids: np.ndarray
    gripper_closed: bool


class Supervisor:
    def __init__(self, statistics: DemonstrationStatistics, names: Sequence[str]) -> None:
        self._statistics, self._names = statistics, names
        self.reset()

    def reset(self) -> None:
        """Before an episode."""
        self._awaited = np.array(self._statistics.seen_at_start or [True] * len(self._names))
        self.resume()

    def resume(self) -> None:
        """After a hold."""
        self._seen_at: np.ndarray | None = None
        self._last_aim: _Aim | None = None
        self._gripper_was_moving = False

    def allows(self, where: np.ndarray, prediction: Prediction[Waypoint], state: RobotState, now: float) -> bool:
        """False while the arm must wait for its first sight of an object. `where` is (cameras, k, 10). Raises Doubt."""
        if not self._check_objects(where[..., -1].max(axis=0) > 0, now):
            return False
        self._check_grasp(state)
        if not prediction.period:
            self._check_jump(
                _Aim(prediction.points[-1].base_from_tool.position, where[..., :2].copy(), state.gripper_closed)
            )
        if state.gripper_moving:
            self._last_aim = None
        return True

    def _check_objects(self, visible: np.ndarray, now: float) -> bool:
        self._seen_at = np.where(visible, now, now if self._seen_at is None else self._seen_at)
        self._awaited &= ~visible
        for index, name in enumerate(self._names):
            unseen = now - self._seen_at[index]
            if self._awaited[index]:
                if unseen > FIRST_SIGHT:
                    raise Doubt(f"{name!r} is not in view, and the demonstrations begin with it. The arm holds.")
            elif unseen > self._statistics.longest_unseen[index]:
                raise Doubt(
                    f"{name!r} has been lost for {unseen:.1f} s, longer than in any demonstration. The arm holds."
                )
        return not self._awaited.any()

    def _check_grasp(self, state: RobotState) -> None:
        has_just_closed = self._gripper_was_moving and not state.gripper_moving and state.gripper_closed
        self._gripper_was_moving = state.gripper_moving
        if has_just_closed and state.gripper_width < AIR < self._statistics.narrowest_grip:
            raise Doubt("The gripper has closed on air. The arm holds.")

    def _check_jump(self, aim: _Aim) -> None:
        before, self._last_aim = self._last_aim, aim
        if before and before.gripper_closed == aim.gripper_closed and not self._gripper_was_moving:
            jump = np.linalg.norm(aim.goal - before.goal)
            if jump > JUMP and np.abs(aim.centroids - before.centroids).max() < _CAUSE:
                raise Doubt(f"The policy's target jumped by {jump:.2f} m, and no object moved. The arm holds.")
