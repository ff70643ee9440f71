"""The checks between a policy and an arm."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ocr_rt.errors import SafetyStop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Limits

MAX_OVERREACH = 0.05  # m outside the workspace; further than that the policy is lost, not imprecise
MAX_LEAD = 0.05  # m that a command may run ahead of the arm, beyond one tick's step


class Guard:
    def __init__(self, limits: Limits, period: float) -> None:
        self._workspace = limits.workspace
        self._step, self._turn = limits.speed * period, limits.turn_rate * period
        self._commanded: Pose | None = None

    def inside(self, answer: Waypoints) -> Waypoints:
        """The answer, brought inside the workspace. Raises SafetyStop unless it is finite."""
        if not answer.points:
            raise SafetyStop("The policy gave no waypoint. The arm was stopped.")
        for point in answer.points:
            _require_finite(point.base_from_tool, "The policy's target")
        points = (replace(each, base_from_tool=self._workspace.nearest(each.base_from_tool)) for each in answer.points)
        return replace(answer, points=tuple(points))

    def require_near(self, ahead: Sequence[Waypoint]) -> None:
        """Raises SafetyStop unless the points that the arm has still to go to were nearly inside already."""
        for pose in (point.base_from_tool for point in ahead):
            if (overreach := pose.distance(self._workspace.nearest(pose))) > MAX_OVERREACH:
                raise SafetyStop(
                    f"The policy's target {pose.position.round(3).tolist()} is {overreach:.2f} m outside the "
                    "workspace. The arm was stopped. Check that the objects lie where they did in demonstrations."
                )

    def limit(self, target: Waypoint, state: RobotState) -> Waypoint:
        """One tick's step towards `target`. A late tick gets no longer a step, and a blocked arm no more pull."""
        tool = state.base_from_tool
        _require_finite(tool, "The robot's state")
        stepped = (self._commanded or tool).towards(target.base_from_tool, self._step, self._turn)
        self._commanded = tool.towards(stepped, self._step + MAX_LEAD, np.pi)
        return replace(target, base_from_tool=self._commanded)


def _require_finite(pose: Pose, subject: str) -> None:
    if not np.isfinite(pose.vector).all():
        raise SafetyStop(f"{subject} is not finite: {pose.vector.tolist()}. The arm was stopped.")
