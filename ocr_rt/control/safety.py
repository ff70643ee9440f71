"""The checks between a policy and an arm."""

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

    def admit(self, answer: Waypoints) -> Waypoints:
        """The answer, inside the workspace. Raises SafetyStop unless it is finite and nearly there already."""
        if not answer.points:
            raise SafetyStop("The policy gave no waypoint. The arm was stopped.")
        return replace(answer, points=tuple(self._admit(point) for point in answer.points))

    def limit(self, target: Waypoint, state: RobotState) -> Waypoint:
        """One tick's step towards `target`. A late tick gets no longer a step, and a blocked arm no more pull."""
        tool = state.base_from_tool
        _require_finite(tool, "The robot's state")
        stepped = (self._commanded or tool).towards(target.base_from_tool, self._step, self._turn)
        self._commanded = tool.towards(stepped, self._step + MAX_LEAD, np.pi)
        return Waypoint(self._commanded, target.gripper_closed)

    def _admit(self, point: Waypoint) -> Waypoint:
        pose = point.base_from_tool
        _require_finite(pose, "The policy's target")
        inside = self._workspace.nearest(pose)
        if (overreach := pose.distance(inside)) > MAX_OVERREACH:
            raise SafetyStop(
                f"The policy's target {pose.position.round(3).tolist()} is {overreach:.2f} m outside the "
                "workspace. The arm was stopped. Check that the objects lie where they did in demonstrations."
            )
        return Waypoint(inside, point.gripper_closed)


def _require_finite(pose: Pose, subject: str) -> None:
    if not np.isfinite(pose.vector).all():
        raise SafetyStop(f"{subject} is not finite: {pose.vector.tolist()}. The arm was stopped.")
