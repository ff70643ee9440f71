"""Where the impedance controller's spring is anchored, from one hundredth of a second to the next.

The controller has no speed limit of its own, and pulls harder the further away its setpoint is. So the setpoint moves
at the speed limit, and on a leash: stiffness times the leash is the force limit.
"""

import numpy as np

from ocr_rt.errors import Hold
from ocr_rt.geometry import Pose
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Rig

STIFFNESS, TURN_STIFFNESS = 1500.0, 120.0  # N/m, Nm/rad
# Of the limits: friction, posture and the arm's own swing add to what is asked.
_FORCE_SHARE, _SPEED_SHARE, _TURN_SHARE = 0.85, 0.78, 0.7
_DAMPING = 140.0  # Ns/m: franky's own over-damped figure
_GIVEN_BACK, _MOST_GIVEN_BACK = 0.6, 9.0  # a share of what the damping takes from a moving arm's pull, and N at most
_TURN_DAMPING = 7.0  # Nms/rad
TURN_LEASH = 0.06  # rad. Near the base, rolling the tool swings the whole elbow, against its joints' friction

_TOUCH_SPEED = 0.02  # m/s at which the tool comes down onto a surface that may be there
_TOUCH_ZONE = 0.02  # m above the table, and above where a descent ends
_BRAKING = 5.0  # m/s of descent for each metre above that
_GRIPPING_PRESS, _GRIPPING_SECONDS = 9.0, 1.3  # N with which it presses down while the fingers move, and for how long
_PRESSING = 10.0  # N: more than friction asks for
_CLEAR = 0.005  # m above the table, from which the tool may set off sideways

_INTEGRAL_GAIN = 4.0  # a second
_NEAR, _CLOSE_ENOUGH = 0.003, 0.001  # m: of the ramp to its target; and an error under which friction would only hunt
_SLOW = 0.015  # m/s
_BLOCKED_SECONDS = 2.0
_PROGRESS, _TURN_PROGRESS = 0.005, 0.02  # m and rad

_CARRIED_FORCE, _CARRIED_TORQUE = 8.0, 0.75  # N and Nm that a guided arm bears before it gives way
_SLOWEST_FALL, _FALL_SECONDS = 0.1, 0.05  # m/s, and for how long


def leash(rig: Rig, speed: float) -> float:
    """In metres, for a tool that follows at `speed`. A longer one then pushes no harder, since the damping pulls back;
    and without it, little would be left to lift a weight with."""
    given_back = min(_GIVEN_BACK * _DAMPING * max(speed, 0.0), _MOST_GIVEN_BACK)
    return (_FORCE_SHARE * rig.limits.force + given_back) / STIFFNESS


class Tracking:
    """Follows a target along a ramp.

    A spring alone stops short by whatever friction and an undeclared weight ask of it. So that error is integrated
    into an offset.
    """

    damping = (_DAMPING,) * 3 + (_TURN_DAMPING,) * 3

    def __init__(self, rig: Rig, tool: Pose) -> None:
        self._rig = rig
        self._ramp = self._tool = self._last_progress = tool
        self._offset = np.zeros(3)
        self._straining, self._stuck_for = False, 0.0
        self._gripper_closed: bool | None = None
        self._gripping_for = np.inf
        self.is_pressing = False

    def step(self, tool: Pose, waypoint: Waypoint, seconds: float) -> Pose:
        """Raises Hold if the arm is blocked."""
        target = waypoint.base_from_tool
        turn = _TURN_SHARE * self._rig.limits.turn_rate * seconds
        ramp = self._ramp.towards(self._way_to(target, tool), self._speed(tool, waypoint) * seconds, turn)
        velocity = (tool.position - self._tool.position) / seconds
        if not self._straining:
            self._offset += _INTEGRAL_GAIN * seconds * _steady_error(tool, velocity, ramp, target)

        wanted = Pose(ramp.position + self._offset, ramp.quaternion)
        following = float(velocity @ (wanted.position - tool.position)) / max(tool.distance(wanted), 1e-9)
        setpoint = tool.near(wanted, leash(self._rig, following), TURN_LEASH)
        setpoint = self._eased(setpoint, tool, waypoint.gripper_closed, seconds)
        self.is_pressing = STIFFNESS * (tool.position[2] - setpoint.position[2]) > _PRESSING
        self._straining = setpoint.distance(wanted) + setpoint.angle(wanted) > 1e-6
        self._ramp = Pose(setpoint.position - self._offset, setpoint.quaternion)
        self._tool = tool
        self._require_progress(tool, seconds)
        return setpoint

    def _way_to(self, target: Pose, tool: Pose) -> Pose:
        """Straight up at first, if it is to leave a surface: a tool that skids on one strikes it again and again."""
        x, y, z = self._ramp.position
        is_on_surface = self.is_pressing or tool.position[2] < self._rig.table_height + _CLEAR
        if is_on_surface and target.position[2] > z + _CLOSE_ENOUGH:
            return Pose(np.array([x, y, target.position[2]]), self._ramp.quaternion)
        return target

    def _speed(self, tool: Pose, waypoint: Waypoint) -> float:
        """The limit, or less where a descent may meet something: an impact's force grows with its speed."""
        speed, target = _SPEED_SHARE * self._rig.limits.speed, waypoint.base_from_tool
        drop = self._ramp.position[2] - target.position[2]
        if drop <= 0:
            return speed
        bottom = target.position[2] if waypoint.descends_to is None else waypoint.descends_to
        clearance = min(self._ramp.position[2], tool.position[2]) - max(bottom, self._rig.table_height)
        descent = _TOUCH_SPEED + _BRAKING * max(0.0, clearance - _TOUCH_ZONE)
        return min(speed, descent * self._ramp.distance(target) / drop)

    def _eased(self, setpoint: Pose, tool: Pose, gripper_closed: bool, seconds: float) -> Pose:
        """Fingers that move while they are pressed onto a surface wedge on it, and trip the reflex."""
        has_changed = self._gripper_closed not in (None, gripper_closed)
        self._gripper_closed, self._gripping_for = gripper_closed, 0.0 if has_changed else self._gripping_for + seconds
        if self._gripping_for > _GRIPPING_SECONDS:
            return setpoint
        x, y, z = setpoint.position
        return Pose(np.array([x, y, max(z, tool.position[2] - _GRIPPING_PRESS / STIFFNESS)]), setpoint.quaternion)

    def _require_progress(self, tool: Pose, seconds: float) -> None:
        moved = tool.distance(self._last_progress) > _PROGRESS or tool.angle(self._last_progress) > _TURN_PROGRESS
        if moved or not self._straining:
            self._last_progress, self._stuck_for = tool, 0.0
        self._stuck_for += seconds
        if self._stuck_for > _BLOCKED_SECONDS:
            raise Hold("The arm is blocked, or its target is out of reach. It was stopped.")


def _steady_error(tool: Pose, velocity: np.ndarray, ramp: Pose, target: Pose) -> np.ndarray:
    """The part of the tool's error that is not merely its lag behind the ramp."""
    error, speed = ramp.position - tool.position, np.linalg.norm(velocity)
    if speed > _SLOW:
        error = error - (error @ velocity) * velocity / speed**2
    elif ramp.distance(target) > _NEAR:
        return np.zeros(3)
    return error if np.linalg.norm(error) > _CLOSE_ENOUGH else np.zeros(3)


class Guiding:
    """Is dragged along by a hand, within the workspace and the speed limit.

    Sideways it gives way at once. Up, down and in turning it has some slack, so the spring bears a small undeclared
    weight, and the arm stays where it is let go.
    """

    damping = 15.0, 15.0, 60.0, 1.5, 1.5, 1.5
    is_pressing = False

    def __init__(self, rig: Rig, tool: Pose) -> None:
        self._limits, self._leash = rig.limits, leash(rig, speed=0.0)
        self._setpoint = self._tool = tool
        self._falling_for = 0.0

    def step(self, tool: Pose, waypoint: Waypoint, seconds: float) -> Pose:
        """The waypoint is not followed. Raises Hold if the arm falls."""
        self._require_no_fall(tool, seconds)
        x, y, z = tool.position
        slack = _CARRIED_FORCE / STIFFNESS
        dragged = np.array([x, y, np.clip(self._setpoint.position[2], z - slack, z + slack)])
        allowed = self._limits.workspace.nearest(Pose(dragged, self._setpoint.quaternion))
        wanted = self._setpoint.towards(allowed, self._limits.speed * seconds, np.inf)
        self._setpoint = tool.near(wanted, self._leash, _CARRIED_TORQUE / TURN_STIFFNESS)
        return self._setpoint

    def _require_no_fall(self, tool: Pose, seconds: float) -> None:
        descent = (self._tool.position[2] - tool.position[2]) / seconds
        self._falling_for = self._falling_for + seconds if descent > max(_SLOWEST_FALL, self._limits.speed) else 0.0
        self._tool = tool
        if self._falling_for >= _FALL_SECONDS:
            raise Hold(
                f"The tool was falling, at {descent:.2f} m/s, and the arm was stopped. Declare what it carries as the "
                "rig's payload; or, if you pushed it down, go more slowly."
            )
