"""The arm, under franky's Cartesian impedance controller, whose 1 kHz loop is C++.

That controller has no speed limit of its own, and pulls harder the further away its setpoint is. So the setpoint
moves at the speed limit, and on a leash: stiffness times the leash is the force limit. The damping makes that force
worth no more than the speed limit, so an arm that comes free does not leap.
"""

from contextlib import suppress

import franky
import numpy as np

from ocr_rt.errors import Hold, RobotError, SafetyStop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.rig import Rig
from ocr_rt.robots.kinematics import JOINT_LIMITS, in_reach

STIFFNESS, TURN_STIFFNESS = 1500.0, 50.0  # N/m, Nm/rad
_DAMPING = 150.0, 300.0  # Ns/m: below, the arm would ring; above, it would buzz
_TURN_DAMPING, _TURN_LEASH = 6.0, 0.12  # Nms/rad, and rad at most
_FORCE_SHARE, _TURN_SHARE = 0.85, 0.7  # of the limits; friction, posture and the arm's own swing add to what is asked
_GUIDED_DAMPING = [10.0] * 3 + [1.0] * 3
_POSTURE_STIFFNESS = 5.0  # Nm/rad
COLLISION_MARGIN = 10.0  # N over the force limit, at which the robot's own reflex stops it
_COLLISION_TORQUES, _LEVER = 20.0, 0.8  # Nm at a joint, at least; and the m that turn a force into more
_BLOCKED_SECONDS, _PROGRESS = 2.0, 0.005  # and the m or rad under which it has made none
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
        self._tracker: franky.CartesianImpedanceTracker | None = None
        self._read()

    @property
    def running(self) -> bool:
        return self._tracker is not None

    def state(self, *gripper: float) -> RobotState:
        width, closed, moving = gripper
        return RobotState(self._tool, width, bool(closed), bool(moving), np.array(self._raw.q), np.array(self._raw.dq))

    def start(self, recover: bool, guided: bool) -> None:
        if (rig := self._rig) is None:
            raise RobotError("Every motion needs a rig file.")
        if self._read() == franky.RobotMode.Reflex and recover:
            self._robot.recover_from_errors()
        if (mode := self._read()) in _MODES:
            raise Hold(_MODES[mode])
        limits, self._guided = rig.limits, guided
        collision = limits.force + COLLISION_MARGIN
        torque = max(_COLLISION_TORQUES, _LEVER * collision)
        self._robot.set_collision_behavior(torque, [collision] * 3 + [_COLLISION_TORQUES] * 3)
        if rig.payload:  # as a ball 10 cm across
            self._robot.set_load(rig.payload, rig.payload_centre, (0.001 * rig.payload * np.eye(3)).ravel())
        self._speeds = np.array([limits.speed, _TURN_SHARE * limits.turn_rate])
        self._leash = _FORCE_SHARE * limits.force / STIFFNESS
        self._turn_leash = min(_TURN_LEASH, limits.turn_rate * _TURN_DAMPING / TURN_STIFFNESS)
        damping = [np.clip(limits.force / limits.speed, *_DAMPING)] * 3 + [_TURN_DAMPING] * 3
        self._target = self._setpoint = self._last_progress = self._tool
        self._stuck_for = 0.0
        self._tracker = franky.CartesianImpedanceTracker(
            self._robot,
            translational_stiffness=0.0 if guided else STIFFNESS,
            rotational_stiffness=0.0 if guided else TURN_STIFFNESS,
            damping=np.array(_GUIDED_DAMPING if guided else damping),
            translational_error_clip=np.full(3, self._leash),
            rotational_error_clip=np.full(3, self._turn_leash),
            posture_task=franky.PostureTask(self._raw.q, _POSTURE_STIFFNESS * (not guided)),
            lower_joint_limits=JOINT_LIMITS[rig.robot][0],
            upper_joint_limits=JOINT_LIMITS[rig.robot][1],
            max_delta_tau=0.9,  # Nm a millisecond; the robot's limit is 1
        )

    def aim(self, target: Pose) -> None:
        """The loop has checked it. This process checks again, since it is the last that can."""
        if not np.isfinite(target.vector).all():
            raise SafetyStop("The target is not finite. The arm was stopped.")
        if not self._guided and not in_reach(target, Pose.from_vector(self.flange_from_tool)):
            raise SafetyStop(f"The target {target.position.round(3).tolist()} is out of reach. The arm was stopped.")
        self._target = target

    def step(self, seconds: float) -> None:
        if self._tracker and not self._tracker.is_running:
            self._tracker = None
            try:
                self._robot.join_motion()  # raises what ended it
            except franky.ControlException:
                if self._read() == franky.RobotMode.Reflex or self._raw.robot_mode not in _MODES:
                    raise
            raise Hold(_MODES.get(self._read(), "The robot ended its motion."))
        self._read()
        if self._tracker and not self._guided:
            free = self._setpoint.towards(self._target, *self._speeds * seconds)
            self._setpoint = self._tool.near(free, self._leash, self._turn_leash)
            self._tracker.set_target(franky.Affine(self._setpoint.position, self._setpoint.quaternion))
            self._require_progress(self._setpoint.distance(free) + self._setpoint.angle(free) > 1e-6, seconds)

    def stop(self) -> None:
        """The robot's own controller brakes, and then holds."""
        if self._tracker:
            self._tracker = None
            self._robot.stop()
            with suppress(franky.ControlException):  # which says that it was stopped
                self._robot.join_motion()

    def _require_progress(self, straining: bool, seconds: float) -> None:
        self._stuck_for += seconds
        if (
            not straining
            or max(self._tool.distance(self._last_progress), self._tool.angle(self._last_progress) / 4) > _PROGRESS
        ):
            self._last_progress, self._stuck_for = self._tool, 0.0
        if self._stuck_for > _BLOCKED_SECONDS:
            raise Hold("The arm is blocked, or its target is out of reach. It was stopped.")

    def _read(self) -> franky.RobotMode:
        self._raw = raw = self._robot.state
        self._tool, tool_frame = (
            Pose(np.array(x.translation), np.array(x.quaternion)) for x in (raw.O_T_EE, raw.F_T_EE)
        )
        self.flange_from_tool = tuple(tool_frame.vector.tolist())
        return raw.robot_mode
