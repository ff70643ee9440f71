"""The arm, under franky's Cartesian impedance controller, whose 1 kHz loop is C++."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import franky
import numpy as np

from ocr_rt.errors import Hold, RobotError, SafetyStop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import COLLISION_MARGIN, Rig
from ocr_rt.rig.kinematics import JOINT_LIMITS, in_reach
from ocr_rt.robots.franka.setpoint import STIFFNESS, TURN_LEASH, TURN_STIFFNESS, Guiding, Tracking, leash

_COLLISION_TORQUE, _LEVER = 20.0, 0.8  # Nm at one of the four large joints, at least; and m that turn a force into more
_WRIST_COLLISION_TORQUE = 10.0  # Nm; those three joints are rated for 12
_POSTURE_STIFFNESS, _POSTURE_TORQUE = np.array([1.0, 1.0, 40.0, 1.0, 1.0, 1.0, 1.0]), 6.0  # Nm/rad, and Nm at most
_ELBOW, _NEARLY_UPRIGHT = 2, 0.4  # the joint that tilts it, and rad
_LONGEST_STEP = 0.02  # s by which the setpoint advances, however late this process is
_EASING_SECONDS = 0.3
PYTHON_PRIORITY = 40  # under the kernel's interrupt threads, at 50, which bring the robot's packets
_MODES = {
    franky.RobotMode.UserStopped: "The robot's user stop is pressed.",
    franky.RobotMode.Other: "The robot's brakes are locked, or it is not ready. Unlock them in Desk.",
    franky.RobotMode.Guiding: "The robot is being hand-guided. Let go of it.",
    franky.RobotMode.Reflex: "The robot has stopped with a reflex.",
}


class Arm:
    def __init__(self, host: str, rig: Rig | None, real_time: bool) -> None:
        config = franky.RealtimeConfig.Enforce if real_time else franky.RealtimeConfig.Ignore
        self._robot, self._rig = franky.Robot(host, realtime_config=config), rig
        self._control_priority = _set_priority(PYTHON_PRIORITY)  # libfranka has just given this thread the highest
        self._tracker: franky.CartesianImpedanceTracker | None = None
        self._read()

    @property
    def running(self) -> bool:
        return self._tracker is not None

    @property
    def seconds_to_ease(self) -> float:
        """For which the fingers must wait, while the tool eases off a surface that it is pressing on."""
        return _EASING_SECONDS if self._setpoints.is_pressing else 0.0

    def state(self, width: float, closed: bool, moving: bool) -> RobotState:
        """With the gripper's."""
        return RobotState(self._tool, width, closed, moving, np.array(self._raw.q), np.array(self._raw.dq))

    def start(self, recover: bool, guided: bool) -> None:
        rig = self._rig
        if rig is None:
            raise RobotError("Every motion needs a rig file.")
        if self._read() == franky.RobotMode.Reflex and recover:
            self._robot.recover_from_errors()
        if (mode := self._read()) in _MODES:
            raise Hold(_MODES[mode])
        self._set_collision_thresholds(rig.limits.force + COLLISION_MARGIN)
        # Even a load of nothing, since the robot remembers the last one. Its inertia is that of a ball 10 cm across.
        self._robot.set_load(rig.payload, rig.payload_centre, (0.001 * rig.payload * np.eye(3)).ravel())

        self._target = Waypoint(self._tool, gripper_closed=False)
        self._setpoints = Guiding(rig, self._tool) if guided else Tracking(rig, self._tool)
        with _at_priority(self._control_priority):  # which the 1 kHz thread inherits
            self._tracker = franky.CartesianImpedanceTracker(
                self._robot,
                translational_stiffness=STIFFNESS,
                rotational_stiffness=TURN_STIFFNESS,
                damping=np.array(self._setpoints.damping),
                translational_error_clip=np.full(3, leash(rig, rig.limits.speed)),
                rotational_error_clip=np.full(3, TURN_LEASH),
                posture_task=None if guided else _posture(np.array(self._raw.q)),
                lower_joint_limits=JOINT_LIMITS[rig.robot][0],
                upper_joint_limits=JOINT_LIMITS[rig.robot][1],
                max_delta_tau=0.9,  # Nm a millisecond; the robot's limit is 1
            )

    def aim(self, waypoint: Waypoint) -> None:
        """The loop has checked it. This process checks again, since it is the last that can."""
        target = waypoint.base_from_tool
        if not np.isfinite(target.vector).all():
            raise SafetyStop("The target is not finite. The arm was stopped.")
        if isinstance(self._setpoints, Tracking) and not in_reach(target, Pose.from_vector(self.flange_from_tool)):
            raise SafetyStop(f"The target {target.position.round(3).tolist()} is out of reach. The arm was stopped.")
        self._target = waypoint

    def step(self) -> None:
        """Reads the arm, and moves the setpoint by as much as the robot's own clock has advanced."""
        if self._tracker and not self._tracker.is_running:
            self._tracker = None
            self._raise_what_ended_the_motion()
        before = self._raw.time.to_sec()
        self._read()
        seconds = min(self._raw.time.to_sec() - before, _LONGEST_STEP)
        if self._tracker and seconds > 0:
            setpoint = self._setpoints.step(self._tool, self._target, seconds)
            self._tracker.set_target(franky.Affine(setpoint.position, setpoint.quaternion))

    def stop(self) -> None:
        """The robot's own controller brakes, and then holds."""
        if self._tracker:
            self._tracker = None
            self._robot.stop()
            with suppress(franky.ControlException):  # which says that it was stopped
                self._robot.join_motion()

    def _set_collision_thresholds(self, force: float) -> None:
        torque = max(_COLLISION_TORQUE, _LEVER * force)
        self._robot.set_collision_behavior(
            [torque] * 4 + [_WRIST_COLLISION_TORQUE] * 3, [force] * 3 + [_WRIST_COLLISION_TORQUE] * 3
        )

    def _raise_what_ended_the_motion(self) -> None:
        try:
            self._robot.join_motion()
        except franky.ControlException:
            mode = self._read()
            if mode == franky.RobotMode.Reflex or mode not in _MODES:  # then libfranka's words say more
                raise
        raise Hold(_MODES.get(self._read(), "The robot ended its motion."))

    def _read(self) -> franky.RobotMode:
        self._raw = self._robot.state
        self._tool = _pose(self._raw.O_T_EE)
        self.flange_from_tool = tuple(_pose(self._raw.F_T_EE).vector.tolist())
        return self._raw.robot_mode


def _posture(joints: np.ndarray) -> franky.PostureTask:
    """The elbow stays as it is, or upright if it is nearly so. Left to drift, it tilts; and near the base a tool that
    points down can then be lowered only by swinging the whole arm back, against its friction."""
    if abs(joints[_ELBOW]) < _NEARLY_UPRIGHT:
        joints[_ELBOW] = 0.0
    return franky.PostureTask(joints, _POSTURE_STIFFNESS, max_torque=_POSTURE_TORQUE)


def _pose(affine: franky.Affine) -> Pose:
    return Pose(np.array(affine.translation), np.array(affine.quaternion))


def _set_priority(priority: int) -> int:
    """Of the calling thread, if it has real-time scheduling. Returns the one that it had."""
    before = os.sched_getparam(0).sched_priority
    if before:
        os.sched_setparam(0, os.sched_param(priority))
    return before


@contextmanager
def _at_priority(priority: int) -> Iterator[None]:
    before = _set_priority(priority)
    try:
        yield
    finally:
        _set_priority(before)
