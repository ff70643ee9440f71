"""The clock, the executor, the safety checks and the loop, on an ideal arm."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import FakeClock, pose

from ocr_rt.control.clock import Metronome, Pace
from ocr_rt.control.loop import Loop
from ocr_rt.errors import Hold, PlanError, SafetyStop
from ocr_rt.geometry import Pose, from_axes, to_axes
from ocr_rt.observation import Frame, RobotState
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Limits, Workspace

LIMITS = Limits(workspace=Workspace(low=(0, -0.5, 0), high=(1, 0.5, 0.5)), speed=0.2, turn_rate=1.0)


class IdealArm:
    """Is wherever it was last sent, unless blocked. Its gripper takes three ticks."""

    limits = LIMITS

    def __init__(self, blocked=False):
        self.pose, self.closed, self.busy = pose(0.5, 0, 0.3), False, 0
        self.commands, self.stopped, self.blocked = [], False, blocked

    def start(self, recover):
        self.stopped = False

    def state(self, at=None):
        self.busy = max(0, self.busy - (at is not None))
        return RobotState(self.pose, 0.0, self.closed, gripper_moving=self.busy > 0)

    def command(self, target, lifetime):
        self.commands.append(target)
        self.busy = 4 if target.gripper_closed != self.closed else self.busy
        self.pose, self.closed = self.pose if self.blocked else target.base_from_tool, target.gripper_closed

    def stop(self):
        self.stopped = True

    @property
    def path(self):
        return np.array([command.base_from_tool.position for command in self.commands])


def drive(arm, pilot, seconds=10, limits=None, rate=10, **options):
    clock = FakeClock()
    Loop({}, arm, clock, rate, limits, **options).run(lambda _: pilot(clock.now()), lambda tick: None, seconds)
    return clock.now()


def go(*points, done=True):
    return Waypoints(tuple(Waypoint(pose(*point[:3]), point[3]) for point in points), done)


def test_ticks_keep_absolute_deadlines_and_count_those_dropped():
    clock = FakeClock()
    metronome, seen = Metronome(clock, 10), []
    for work in 0.03, 0.09, 0.25, 0.01:
        clock.time += work
        seen.append((metronome.wait(), round(clock.now(), 9)))
    assert seen == [(0, 0.1), (0, 0.2), (2, 0.5), (0, 0.6)]


def test_the_arm_passes_each_waypoint_and_closes_only_on_arrival():
    arm = IdealArm()
    took = drive(arm, lambda _: go((0.7, 0, 0.3, False), (0.7, 0, 0.1, True)))
    assert np.linalg.norm(arm.path - [0.7, 0, 0.3], axis=1).min() < 0.015
    first_closed = [command.gripper_closed for command in arm.commands].index(True)
    np.testing.assert_allclose(arm.path[first_closed - 2 :], [[0.7, 0, 0.1]] * (len(arm.path) - first_closed + 2))
    assert took < 3 and arm.stopped and arm.closed


def test_a_new_answer_moves_the_target_but_not_a_waypoint_that_is_passed():
    arm = IdealArm()
    drive(arm, lambda t: go((0.6, 0 if t < 0.8 else -0.3, 0.3, False), (0.6, 0 if t < 0.8 else 0.1, 0.1, True)))
    np.testing.assert_allclose(arm.pose.position, [0.6, 0.1, 0.1])
    assert arm.path[:, 1].min() >= 0


def test_a_waypoint_that_is_passed_may_stray_outside_the_workspace():
    arm = IdealArm()
    drive(arm, lambda t: go((0.6 if t < 0.8 else 9, 0, 0.3, False), (0.6, 0, 0.1, False)))
    assert arm.pose.distance(pose(0.6, 0, 0.1)) < 1e-9 and arm.path[:, 0].max() <= 0.6


def test_answers_wait_while_the_gripper_moves():
    arm = IdealArm()
    drive(
        arm,
        lambda _: go((9, 0, 0.3, False)) if arm.busy else go((0.5, 0, 0.3, True), done=False),
        seconds=2,
    )
    np.testing.assert_allclose(arm.path, [[0.5, 0, 0.3]] * 20)
    assert all(command.gripper_closed for command in arm.commands[1:])


@given(st.integers(0, 10**6))
def test_no_command_passes_the_speed_limits_or_the_workspace(seed):
    random, arm = np.random.default_rng(seed), IdealArm()
    poses = [arm.pose]

    def wild(_):
        position = random.uniform([-0.02, -0.52, -0.02], [1.02, 0.52, 0.52])
        return Waypoints((Waypoint(Pose(position, Rotation.random(random_state=random).as_quat()), False),), False)

    drive(arm, wild, seconds=2)
    poses += [command.base_from_tool for command in arm.commands]
    rotations = Rotation.from_quat([each.quaternion for each in poses])
    assert np.linalg.norm(np.diff([each.position for each in poses], axis=0), axis=1).max() <= 0.02 + 1e-9
    assert (rotations[1:] * rotations[:-1].inv()).magnitude().max() <= 0.1 + 1e-9
    assert (arm.path >= LIMITS.workspace.low).all() and (arm.path <= LIMITS.workspace.high).all()


def test_a_target_just_outside_the_workspace_is_brought_inside():
    arm = IdealArm()
    drive(arm, lambda _: go((0.5, 0, -0.02, True)))
    assert arm.closed and arm.path[:, 2].min() == pytest.approx(0)


@pytest.mark.parametrize(("short", "closes"), [(0.012, True), (0.03, False)])
def test_a_tool_that_is_stopped_just_short_of_its_keyframe_has_arrived(short, closes):
    arm = IdealArm(blocked=True)
    drive(arm, lambda _: go((0.5, 0, 0.3 - short, True)))
    assert arm.closed == closes


def test_a_blocked_arm_is_not_pulled_ever_harder():
    arm = IdealArm(blocked=True)
    drive(arm, lambda _: go((1, 0, 0.3, True)))
    assert arm.path[:, 0].max() == pytest.approx(0.57) and not arm.closed


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (go((np.nan, 0, 0.3, False)), "not finite"),
        (Waypoints((Waypoint(from_axes(np.zeros((1, 9)))[0], False),), False), "not finite"),
        (go((0.5, 0, 0.3, False), (0.5, 0, -0.2, True)), "0.20 m outside the workspace"),
        (go(), "no waypoint"),
    ],
)
def test_an_unsafe_answer_stops_the_arm_before_it_moves(answer, message):
    arm = IdealArm()
    with pytest.raises(SafetyStop, match=message):
        drive(arm, lambda _: answer)
    assert arm.stopped and not arm.commands


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt, SystemExit])
def test_every_exit_stops_the_arm(error):
    def failing(now):
        if now > 0.25:
            raise error
        return go((0.9, 0, 0.3, False))

    arm = IdealArm()
    with pytest.raises(error):
        drive(arm, failing)
    assert arm.stopped and len(arm.commands) == 3


@pytest.mark.parametrize("rate", [4, 10, 25, 60])
def test_steps_play_at_their_own_rate_whatever_the_loops(rate):
    def chunk(now):
        """From the start, 10 cm a second for 2 s; the gripper closes after one."""
        times = np.minimum(now + 0.1 * np.arange(1, 9), 2)
        points = tuple(Waypoint(pose(0.5 + time / 10, 0, 0.3), time > 1.05) for time in times)
        return Waypoints(points, now > 1.2, period=0.1)

    arm = IdealArm()
    assert drive(arm, chunk, rate=rate) == pytest.approx(2.4, abs=0.4)
    ticks = np.arange(len(arm.path)) / rate
    np.testing.assert_allclose(arm.path[8:, 0], 0.5 + np.minimum(ticks + 1 / rate, 2)[8:] / 10, atol=0.011)
    assert ticks[[command.gripper_closed for command in arm.commands].index(True)] == pytest.approx(1, abs=0.05)
    with pytest.raises(SafetyStop, match="outside the workspace"):
        drive(IdealArm(), lambda _: Waypoints(go((0.5, 0, 0.3, False), (0.5, 0, 0.9, False)).points, False, 0.1))


def test_a_stale_frame_and_a_late_action_move_nothing():
    arm, clock = IdealArm(), FakeClock()
    ages, works = iter([0.3, 0.1, 0.1, 0]), iter([0.45, 0.05, 0])

    def pilot(_):
        clock.time += next(works)
        return go((0.9, 0, 0.3, False))

    camera = SimpleNamespace(
        newest=lambda: (age := next(ages, None)) is not None and Frame(None, time=clock.now() - age)
    )
    (loop := Loop({"camera": camera}, arm, clock, 10)).run(pilot, lambda tick: None)
    assert (loop.dropped, len(arm.commands)) == (2, 2)


def test_after_a_hold_the_arm_stays_stopped_until_the_operator_resumes():
    arm, holds, asked = IdealArm(), [Hold("a reason")], []

    def pilot(now):
        if now > 0.25 and holds:
            raise holds.pop()
        return go((0.7, 0, 0.3, False))

    drive(arm, pilot, on_hold=lambda hold: asked.append((str(hold), arm.stopped, len(arm.commands))))
    assert asked == [("a reason", True, 3)] and arm.pose.distance(pose(0.7, 0, 0.3)) < 1e-9


def test_a_plan_can_only_tighten_the_rigs_workspace():
    tightened = LIMITS.within(Workspace(low=(-5, -0.1, -5), high=(5, 0.1, 0.2))).workspace
    assert (tightened.low, tightened.high) == ((0, -0.1, 0), (1, 0.1, 0.2))
    with pytest.raises(PlanError, match="outside the rig's"):
        LIMITS.within(Workspace(low=(2, 0, 0), high=(3, 1, 1)))
    with pytest.raises(SafetyStop):
        drive(IdealArm(), lambda _: go((0.5, 0.4, 0.2, False)), limits=LIMITS.within(tightened))


@given(st.integers(0, 10**6))
def test_the_learned_form_of_a_rotation_comes_back_whole_even_when_scaled(seed):
    original = Pose(np.array([0.1, 0.2, 0.3]), Rotation.random(random_state=seed).as_quat())
    (restored,) = from_axes(to_axes(original)[None] * np.repeat([1, 0.7, 1.4], 3))
    np.testing.assert_allclose(restored.rotation.as_matrix(), original.rotation.as_matrix(), atol=1e-9)
    np.testing.assert_allclose(restored.position, original.position)


def test_a_pace_slows_a_quick_loop_and_leaves_one_that_only_jitters_alone():
    pace = Pace(clock := FakeClock(), 10)
    for tick in range(20):
        clock.time = called_at = tick / 10 + (0.06 if tick % 2 else 0)
        pace.wait()
        assert clock.time == called_at
    clock.time = 100  # a pause earns no haste
    for _ in range(32):
        pace.wait()
    assert clock.time == pytest.approx(103)
