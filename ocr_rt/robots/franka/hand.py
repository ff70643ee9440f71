"""The Franka Hand, on a thread of its own: reading it takes a tenth of a second, and moving it a whole one."""

import threading
import time

import franky

from ocr_rt.errors import Hold

_SPEED = 0.1  # m/s
_POLL = 0.02  # s
_NEARLY = 0.005  # m from fully open, or from fully shut
_UNHOMED = 0.001  # m of greatest width, under which the Hand has not measured its own


class Hand:
    """Each of its flags is True for closed, and it counts as closed unless it is known to be fully open."""

    def __init__(self, host: str, force: float) -> None:
        self._gripper, self._force = franky.Gripper(host), force
        self._lock = threading.Lock()
        self._state = self._gripper.state
        self._wanted = self._begun = self._reached = self._is_closed()
        self._not_before = 0.0
        self._failure: Exception | None = None
        threading.Thread(target=self._work, daemon=True).start()

    def state(self) -> tuple[float, bool, bool]:
        """Its width, whether it was told to close, and whether it is still on its way."""
        with self._lock:
            return self._state.width, self._wanted, not self._is_idle()

    def command(self, closed: bool, delay: float) -> None:
        """A change begins no sooner than `delay` seconds from now."""
        with self._lock:
            if not self._failure and closed != self._wanted:
                self._wanted, self._not_before = closed, time.monotonic() + delay

    def cancel(self) -> None:
        """Forgets a command that it has not begun."""
        with self._lock:
            self._wanted = self._begun

    def take_stock(self) -> None:
        """Before a motion: someone may have moved the fingers from Desk since the last."""
        with self._lock:
            if self._is_idle():
                self._wanted = self._begun = self._reached = self._is_closed()

    def raise_failure(self) -> None:
        with self._lock:
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _is_idle(self) -> bool:
        return self._wanted == self._begun == self._reached

    def _is_closed(self) -> bool:
        state = self._state
        return bool(state.is_grasped or state.max_width < _UNHOMED or state.width < state.max_width - _NEARLY)

    def _work(self) -> None:
        try:
            while True:
                with self._lock:
                    if time.monotonic() >= self._not_before:
                        self._begun = self._wanted
                    closing = self._begun
                if closing == self._reached:
                    time.sleep(_POLL)
                    self._state = self._gripper.state
                else:
                    self._carry_out(closing)
        except Exception as error:  # the driver reports it
            self._failure = error

    def _carry_out(self, closing: bool) -> None:
        try:
            cause = "" if self._move(closing) else "it did not reach its width"
        except franky.CommandException as error:
            cause = str(error).removeprefix("libfranka gripper: ").rstrip("!").lower()
        self._state = self._gripper.state
        with self._lock:
            self._reached = closing
            if cause:
                self._wanted = self._begun = self._reached = self._is_closed()
                self._failure = Hold(
                    f"The Franka Hand failed to {'grasp' if closing else 'open'} ({cause}). The arm was stopped. Check "
                    "that its fingers are free, and that the object is well within their width."
                )

    def _move(self, closing: bool) -> bool:
        if self._state.max_width < _UNHOMED:
            if not self._gripper.homing():
                return False
            self._state = self._gripper.state
        widest = self._state.max_width
        if not closing:
            return self._gripper.move(widest, _SPEED)
        # Any width counts as a grasp, even none: the loop judges it.
        return self._gripper.grasp(0.0, _SPEED, self._force, widest, widest) or self._gripper.state.width < _NEARLY
