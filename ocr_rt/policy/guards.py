"""Guards: the limits between a policy and a robot. Each serves one episode."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic

import numpy as np

from ocr_rt.errors import SafetyStop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.angles import unwrapped, wrapped
from ocr_rt.policy.spec import VectorRanges
from ocr_rt.policy.waypoints import Action, Prediction, Waypoint
from ocr_rt.rig import Limits

MAX_OVERREACH = 0.05  # m outside the workspace; further than that the policy is lost, not imprecise
MAX_LEAD = 0.05  # m that a command may run ahead of the arm, beyond one tick's step
RANGE_MARGIN = 0.05  # of a value's demonstrated range, by which an action may pass either end


class Guard(Generic[Action]):
    """This one lets everything through, for actions that have been limited already."""

    def admit(self, prediction: Prediction[Action]) -> Prediction[Action]:
        """The prediction, brought within range. Raises SafetyStop if it makes no sense."""
        return prediction

    def require_near(self, ahead: Sequence[Action]) -> None:
        """Raises SafetyStop unless the points that the robot has still to go to were nearly in range already."""

    def limit(self, target: Action, state: Any) -> Action:
        """One tick's step towards `target`."""
        return target

    def resume(self) -> None:
        """After a hold: the next command sets out from where the robot has stopped."""


class ToolGuard(Guard[Waypoint]):
    def __init__(self, limits: Limits, period: float, turns: tuple[Pose, float] | None = None) -> None:
        """`turns` is an orientation, and the angle from it that the tool stays within."""
        self._workspace, self._turns = limits.workspace, turns
        self._step, self._turn = limits.speed * period, limits.turn_rate * period
        self._commanded: Pose | None = None

    def admit(self, prediction: Prediction[Waypoint]) -> Prediction[Waypoint]:
        if not prediction.points:
            raise SafetyStop("The policy gave no waypoint. The arm was stopped.")
        for point in prediction.points:
            _require_finite(point.base_from_tool.vector, "The policy's target")
        points = (replace(point, base_from_tool=self._inside(point.base_from_tool)) for point in prediction.points)
        return replace(prediction, points=tuple(points))

    def require_near(self, ahead: Sequence[Waypoint]) -> None:
        for pose in (point.base_from_tool for point in ahead):
            overreach = pose.distance(self._workspace.nearest(pose))
            if overreach > MAX_OVERREACH:
                raise SafetyStop(
                    f"The policy's target {pose.position.round(3).tolist()} is {overreach:.2f} m outside the "
                    "workspace. The arm was stopped. Check that the objects lie where they did in demonstrations."
                )

    def limit(self, target: Waypoint, state: RobotState) -> Waypoint:
        """A late tick gets no longer a step, and a blocked arm no more pull."""
        tool = state.base_from_tool
        _require_finite(tool.vector, "The robot's state")
        stepped = (self._commanded or tool).towards(target.base_from_tool, self._step, self._turn)
        self._commanded = tool.towards(stepped, self._step + MAX_LEAD, np.pi)
        return replace(target, base_from_tool=self._commanded)

    def resume(self) -> None:
        self._commanded = None

    def _inside(self, pose: Pose) -> Pose:
        if self._turns:
            middle, widest = self._turns
            pose = Pose(pose.position, middle.towards(pose, np.inf, widest).quaternion)
        return self._workspace.nearest(pose)


class VectorGuard(Guard[np.ndarray]):
    """Each value stays within its demonstrated range, and changes no faster than it did in the demonstrations.

    A position target sets out from where the robot is, so it ramps into its range from a start outside it.
    """

    def __init__(self, ranges: VectorRanges) -> None:
        low, high = np.array(ranges.action_low), np.array(ranges.action_high)
        self._low, self._high = low - RANGE_MARGIN * (high - low), high + RANGE_MARGIN * (high - low)
        self._step, self._lead = np.array(ranges.largest_step), np.array(ranges.usual_lead)
        self._is_target = np.array([index is not None for index in ranges.targets])
        self._state_index = [index or 0 for index in ranges.targets]
        self._state_wraps, self._action_wraps = ranges.state_wraps, ranges.action_wraps
        self._commanded: np.ndarray | None = None

    def limit(self, target: np.ndarray, state: np.ndarray) -> np.ndarray:
        _require_finite(target, "The policy's action")
        action = np.clip(target, self._low, self._high)
        if self._commanded is None:
            here = unwrapped(state, self._state_wraps)[self._state_index]
            down, up = np.minimum(-self._step, self._lead), np.maximum(self._step, self._lead)
            reachable = np.clip(action, here + down, here + up)
            self._commanded = np.where(self._is_target, reachable, action)
        else:
            self._commanded = np.clip(action, self._commanded - self._step, self._commanded + self._step)
        return wrapped(self._commanded, self._action_wraps)


def _require_finite(values: np.ndarray, subject: str) -> None:
    if not np.isfinite(values).all():
        raise SafetyStop(f"{subject} is not finite: {values.tolist()}. The arm was stopped.")
