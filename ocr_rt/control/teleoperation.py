"""A person as the policy: the keyboard, a SpaceMouse, or a hand on the arm."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.control.loop import Finished
from ocr_rt.errors import SetupError, needs_extra
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation, RobotState
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Limits
from ocr_rt.terminal.operator import ENTER, Operator

# From the keys pressed: a motion (6) from -1 to 1, along and about the base's axes; and whether a button went down.
Device = Callable[[str], tuple[np.ndarray, bool]]

_COMMON = "Space works the gripper, and Enter ends the episode."
HELP = {
    "keyboard": f"w/s move along x, a/d along y, r/f up and down; q/e turn, i/k and j/l tilt. {_COMMON}",
    "spacemouse": f"Sit as the robot's base does. A button works the gripper. {_COMMON}",
    "guide": f"Move the arm by hand. {_COMMON}",
}
_KEYS = "ws", "ad", "rf", "jl", "ik", "qe"
_KEY_PRESSES = 30  # a second, of a key that is held
_LEAD, _TURN_LEAD = 0.03, 0.2  # m and rad that the target may run ahead, so that the arm stops when the hand does


class Teleoperation:
    """With no device, the target is wherever the arm is."""

    def __init__(self, device: Device | None, operator: Operator, limits: Limits, rate_hz: float) -> None:
        self._device, self._operator, self._limits, self._period = device, operator, limits, 1 / rate_hz
        self._target: Waypoint | None = None

    def __call__(self, observation: Observation) -> Waypoints:
        state: RobotState = observation.state
        keys, limits = self._operator.pressed(), self._limits
        if ENTER in keys:
            raise Finished
        old = self._target or Waypoint(state.base_from_tool, state.gripper_closed)
        pose, button = state.base_from_tool, False
        if self._device:
            motion, button = self._device(keys)
            turn = Rotation.from_rotvec(motion[3:] * limits.turn_rate * self._period) * old.base_from_tool.rotation
            moved = Pose(old.base_from_tool.position + motion[:3] * limits.speed * self._period, turn.as_quat())
            pose = state.base_from_tool.near(moved, _LEAD + limits.speed * self._period, _TURN_LEAD)
        toggled = (button or " " in keys) and not state.gripper_moving
        self._target = Waypoint(limits.workspace.nearest(pose), old.gripper_closed != toggled)
        return Waypoints((self._target,), done=False, period=self._period)


def open_device(control: str, rate_hz: float) -> AbstractContextManager[Device | None]:
    """For one of HELP's names. A hand on the arm needs none."""
    if control == "spacemouse":
        return spacemouse()
    return nullcontext(keyboard(rate_hz) if control == "keyboard" else None)


def keyboard(rate_hz: float) -> Device:
    """A terminal tells of presses and never of releases, so each press is a small step."""

    def read(keys: str) -> tuple[np.ndarray, bool]:
        presses = np.array([keys.count(pair[0]) - keys.count(pair[1]) for pair in _KEYS])
        return np.clip(presses * rate_hz / _KEY_PRESSES, -1, 1), False

    return read


@contextmanager
def spacemouse() -> Iterator[Device]:
    with needs_extra("spacemouse"):
        import pyspacemouse
    try:
        mouse = pyspacemouse.open()
    except Exception as error:  # its HID library has errors of its own
        raise SetupError(
            f"No SpaceMouse can be opened ({error}). Check its cable, libhidapi and its udev rule."
        ) from error
    with mouse:
        yield spacemouse_device(mouse.read)


def spacemouse_device(read_report: Callable[[], Any]) -> Device:
    was_down = False

    def read(keys: str) -> tuple[np.ndarray, bool]:
        nonlocal was_down
        state, stamp, went_down = read_report(), None, False
        while state.t != stamp:  # each call takes one report, and many have queued since the last tick
            went_down |= any(state.buttons) and not was_down
            was_down, stamp = any(state.buttons), state.t
            state = read_report()
        return np.clip([state.y, -state.x, state.z, state.roll, state.pitch, -state.yaw], -1, 1), went_down

    return read
