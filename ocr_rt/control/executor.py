"""Following waypoints that are revised at every tick."""

import math

from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint, Waypoints

PASSING_DISTANCE = 0.015  # m
ARRIVAL_DISTANCE = 0.006  # m
ARRIVAL_ANGLE = 0.1  # rad
RESTING_SPEED = 0.06  # m/s
CONTACT_DISTANCE = 0.02  # m short of a keyframe, within which a tool that cannot go on has met what it was aiming at
_STALL_SECONDS, _STALL_DISTANCE = 0.6, 0.001  # and the m that it moves in them
_ROUNDING = 1e-6


class Executor:
    """Each answer updates the keyframes not yet passed. The gripper changes only once the tool has arrived and
    slowed, and answers are ignored until it has finished. A tool that meets a surface just short of a keyframe has
    arrived too: a cup is on the plate when it touches it.

    Steps are played by the clock. Half of a chunk is played before the next is taken: a policy that is asked afresh
    at every step never gets out of a pause.
    """

    def __init__(self) -> None:
        self.done = False
        self._passed = 0
        self._gripping: Waypoint | None = None
        self._ends_task = False
        self._waited = False  # whether the latest answer was ignored
        self._previous: tuple[float, Pose] | None = None
        self._still_since: tuple[float, Pose, Pose] | None = None  # with the tool and its goal then
        self._chunk: tuple[float, Waypoints] | None = None

    def ahead(self, answer: Waypoints) -> tuple[Waypoint, ...]:
        """After a step: the points of its answer that the arm may still go to."""
        return () if self._waited else answer.points[self._passed :]

    def step(self, answer: Waypoints, state: RobotState, now: float, exposed: float, period: float) -> Waypoint:
        """Where the arm should head until the next tick, a `period` away, and what the gripper should be now."""
        if answer.period:
            return self._play(answer, answer.period, now, exposed, period)
        tool, resting = state.base_from_tool, self._is_resting(state.base_from_tool, now)
        self._waited = True
        if (held := self._gripping) is not None:
            if state.gripper_moving or state.gripper_closed != held.gripper_closed:
                return held
            self._gripping, self._passed, self.done = None, 0, self._ends_task
            self._still_since = None
            if self.done:
                return held

        last, self._waited = len(answer.points) - 1, False
        self._passed = min(self._passed, last)
        while self._passed < last and self._can_pass(answer.points[self._passed], state):
            self._passed += 1
        target = answer.points[self._passed]
        if self._is_in_contact(tool, target.base_from_tool, now):
            target = Waypoint(tool, target.gripper_closed)
            if self._passed < last and target.gripper_closed == state.gripper_closed:
                self._passed += 1
                return target
        goal = target.base_from_tool
        if resting and tool.distance(goal) < ARRIVAL_DISTANCE and tool.angle(goal) < ARRIVAL_ANGLE:
            self._ends_task = answer.done and self._passed == last
            if target.gripper_closed != state.gripper_closed:
                self._gripping = target
                return target
            self.done = self._ends_task
        return Waypoint(goal, state.gripper_closed, _lowest(answer.points[self._passed :]))

    def forget_steps(self) -> None:
        """After a hold: their time has passed."""
        self._chunk = self._still_since = None

    def _is_in_contact(self, tool: Pose, goal: Pose, now: float) -> bool:
        since, tool_then, goal_then = self._still_since or (now, tool, goal)
        if tool.distance(tool_then) > _STALL_DISTANCE or goal.distance(goal_then) > ARRIVAL_DISTANCE:
            since, tool_then, goal_then = now, tool, goal
        self._still_since = since, tool_then, goal_then
        is_near = ARRIVAL_DISTANCE <= tool.distance(goal) < CONTACT_DISTANCE and tool.angle(goal) < ARRIVAL_ANGLE
        return is_near and now - since >= _STALL_SECONDS

    def _play(self, answer: Waypoints, step: float, now: float, exposed: float, period: float) -> Waypoint:
        start, chunk = self._chunk or (-math.inf, answer)
        length = step * len(chunk.points)
        if self._chunk and chunk.done:
            self.done = now - start >= length
        elif now + period - start > length / 2 + _ROUNDING:
            start, chunk = self._chunk = exposed, answer
        last = len(chunk.points) - 1
        due = min(max((now + period - start) / step - 1, 0), last)
        before, after = chunk.points[int(due)].base_from_tool, chunk.points[min(int(due) + 1, last)].base_from_tool
        closed = chunk.points[min(int((now - start) / step + _ROUNDING), last)].gripper_closed
        return Waypoint(before.blend(after, due % 1), closed, _lowest(chunk.points[int(due) :]))

    @staticmethod
    def _can_pass(point: Waypoint, state: RobotState) -> bool:
        near = state.base_from_tool.distance(point.base_from_tool) < PASSING_DISTANCE
        return near and point.gripper_closed == state.gripper_closed

    def _is_resting(self, tool: Pose, now: float) -> bool:
        previous, self._previous = self._previous, (now, tool)
        return previous is not None and tool.distance(previous[1]) <= RESTING_SPEED * (now - previous[0])


def _lowest(points: tuple[Waypoint, ...]) -> float:
    return min(point.base_from_tool.position[2] for point in points)
