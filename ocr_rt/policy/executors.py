"""Executors: how a policy's predictions become the next command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, Protocol

from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Action, Prediction, Waypoint, interpolate_waypoints, lowest

PASSING_DISTANCE = 0.015  # m
ARRIVAL_DISTANCE = 0.006  # m
ARRIVAL_ANGLE = 0.1  # rad
RESTING_SPEED = 0.06  # m/s
CONTACT_DISTANCE = 0.02  # m short of a keyframe, within which a tool that cannot go on has met what it was aiming at
_STALL_SECONDS, _STALL_DISTANCE = 0.6, 0.001  # and the m that it moves in them
_FADING, _MOST_BLENDED = 0.4, 6  # what is left of a chunk's weight after each renewal; and chunks
_ROUNDING = 1e-6

Interpolate = Callable[[Sequence[Action], float, int], Action]


class Executor(Protocol[Action]):
    """Times are in seconds, on the loop's clock."""

    done: bool
    first_ahead: int | None  # of the latest prediction's points, that the robot may still go to

    def wants_prediction(self, now: float) -> bool:
        """Whether it would use one."""

    def can_go_on(self, now: float) -> bool:
        """Whether it has an action for this tick without one."""

    def accept(self, prediction: Prediction[Action], observed_at: float, now: float) -> None: ...

    def next_action(self, state: Any, now: float) -> Action:
        """What the robot should head for until the next tick."""

    def resume(self) -> None:
        """After a hold."""


def executor_for(prediction: Prediction[Any], period: float, interpolate: Interpolate[Any] | None) -> Executor[Any]:
    """The usual one for that kind of prediction, in a loop whose ticks are `period` apart."""
    return ChunkExecutor(period, interpolate or interpolate_waypoints) if prediction.period else KeyframeExecutor()


@dataclass(frozen=True)
class _Playing(Generic[Action]):
    chunk: Prediction[Action]
    start: float
    step: float

    @property
    def end(self) -> float:
        return self.start + self.step * len(self.chunk.points)


class ChunkExecutor(Generic[Action]):
    """Plays chunks by the clock, whatever the loop's rate.

    A policy that is followed afresh at every step jerks, and never gets out of a pause. So chunks that are renewed
    often are blended: each counts for less as it ages, and the older ones have the way out of a pause. Of any other
    chunk, half is played before the next is taken. What is left of a chunk covers the time to infer the next.
    """

    first_ahead: int | None = 0

    def __init__(self, period: float, interpolate: Interpolate[Action]) -> None:
        self.done = False
        self._period, self._interpolate = period, interpolate
        self._playing = list[_Playing[Action]]()  # the newest first

    def resume(self) -> None:
        self._playing = []

    def wants_prediction(self, now: float) -> bool:
        if not self._playing:
            return True
        newest = self._playing[0]
        lasts = newest.chunk.renewal or (newest.end - newest.start) / 2
        return not newest.chunk.done and now + self._period > newest.start + lasts + _ROUNDING

    def can_go_on(self, now: float) -> bool:
        return any(each.chunk.done or now + self._period <= each.end + _ROUNDING for each in self._playing[:1])

    def accept(self, prediction: Prediction[Action], observed_at: float, now: float) -> None:
        if self.wants_prediction(now):
            older = self._playing[: _MOST_BLENDED - 1] if prediction.renewal else []
            self._playing = [_Playing(prediction, observed_at, prediction.period or self._period), *older]

    def next_action(self, state: Any, now: float) -> Action:
        newest, *older = self._playing
        self.done = newest.chunk.done and now >= newest.end - _ROUNDING
        playing = [newest, *(each for each in older if now + self._period <= each.end + _ROUNDING)]
        ages = [(newest.start - each.start) / (newest.chunk.renewal or 1) for each in playing]
        return self._blend([self._action_of(each, now) for each in playing], [_FADING**age for age in ages])

    def _action_of(self, playing: _Playing[Action], now: float) -> Action:
        points, steps_played = playing.chunk.points, (now - playing.start) / playing.step
        position = round(steps_played + self._period / playing.step - 1, 6)
        current, last = int(steps_played + _ROUNDING), len(points) - 1
        return self._interpolate(points, min(max(position, 0), last), min(max(current, 0), last))

    def _blend(self, actions: list[Action], weights: list[float]) -> Action:
        """Their weighted mean. What has no mean, such as a gripper that is open or closed, is the median chunk's."""
        median = next(index for index, total in enumerate(accumulate(weights)) if total >= sum(weights) / 2)
        mean, total = actions.pop(median), weights.pop(median)
        for action, weight in zip(actions, weights, strict=True):
            total += weight
            mean = self._interpolate((mean, action), weight / total, 0)
        return mean


class KeyframeExecutor:
    """Goes straight from keyframe to keyframe. Each prediction updates those not yet passed.

    The gripper changes only once the tool has arrived and slowed, and predictions are ignored until it has finished. A
    tool that meets a surface just short of a keyframe has arrived too: a cup is on the plate when it touches it.
    """

    def __init__(self) -> None:
        self.done = False
        self.first_ahead: int | None = None
        self._keyframes = Prediction[Waypoint]((), done=False)
        self._passed = 0
        self._gripping: Waypoint | None = None
        self._ends_task = False
        self._previous: tuple[float, Pose] | None = None
        self._still_since: tuple[float, Pose, Pose] | None = None  # with the tool and its goal then

    def resume(self) -> None:
        self._still_since = None

    def wants_prediction(self, now: float) -> bool:
        return not self.done

    def can_go_on(self, now: float) -> bool:
        return self.done

    def accept(self, prediction: Prediction[Waypoint], observed_at: float, now: float) -> None:
        self._keyframes = prediction

    def next_action(self, state: RobotState, now: float) -> Waypoint:
        is_resting = self._is_resting(state.base_from_tool, now)
        self.first_ahead = None
        if held := self._gripping:
            if state.gripper_moving or state.gripper_closed != held.gripper_closed:
                return held
            if self._ends_task:
                self.done = True
                return held
            self._gripping, self._still_since, self._passed = None, None, 0
        action = self._approach(state, is_resting, now)
        self.first_ahead = self._passed
        return action

    def _approach(self, state: RobotState, is_resting: bool, now: float) -> Waypoint:
        points, tool = self._keyframes.points, state.base_from_tool
        last = len(points) - 1
        self._passed = min(self._passed, last)
        while self._passed < last and _can_pass(points[self._passed], state):
            self._passed += 1

        target = points[self._passed]
        changes_gripper = target.gripper_closed != state.gripper_closed
        if self._is_in_contact(tool, target.base_from_tool, now):
            target = Waypoint(tool, target.gripper_closed)
            if self._passed < last and not changes_gripper:
                self._passed += 1
                return target

        goal = target.base_from_tool
        if is_resting and tool.distance(goal) < ARRIVAL_DISTANCE and tool.angle(goal) < ARRIVAL_ANGLE:
            self._ends_task = self._keyframes.done and self._passed == last
            if changes_gripper:
                self._gripping = target
                return target
            self.done = self._ends_task
        return Waypoint(goal, state.gripper_closed, lowest(points[self._passed :]))

    def _is_in_contact(self, tool: Pose, goal: Pose, now: float) -> bool:
        since, tool_then, goal_then = self._still_since or (now, tool, goal)
        if tool.distance(tool_then) > _STALL_DISTANCE or goal.distance(goal_then) > ARRIVAL_DISTANCE:
            since, tool_then, goal_then = now, tool, goal
        self._still_since = since, tool_then, goal_then
        is_near = ARRIVAL_DISTANCE <= tool.distance(goal) < CONTACT_DISTANCE and tool.angle(goal) < ARRIVAL_ANGLE
        return is_near and now - since >= _STALL_SECONDS

    def _is_resting(self, tool: Pose, now: float) -> bool:
        previous, self._previous = self._previous, (now, tool)
        return previous is not None and tool.distance(previous[1]) <= RESTING_SPEED * (now - previous[0])


def _can_pass(point: Waypoint, state: RobotState) -> bool:
    is_near = state.base_from_tool.distance(point.base_from_tool) < PASSING_DISTANCE
    return is_near and point.gripper_closed == state.gripper_closed
