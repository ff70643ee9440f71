"""The Franka Hand, on a thread of its own: reading it takes a tenth of a second, and moving it a whole one."""

import threading
import time

import franky

_SPEED = 0.1  # m/s
_POLL = 0.02  # s


class Hand:
    def __init__(self, host: str, force: float) -> None:
        self._gripper, self._force = franky.Gripper(host), force
        state = self._gripper.state
        self._width, self._widest = state.width, state.max_width
        self.wanted = self._begun = self._reached = bool(state.is_grasped)  # each is True for closed
        self.error: Exception | None = None
        threading.Thread(target=self._work, daemon=True).start()

    def state(self) -> tuple[float, bool, bool]:
        """Its width, whether it was told to close, and whether it is still on its way."""
        moving = not self.wanted == self._begun == self._reached
        return self._width, self.wanted, moving

    def cancel(self) -> None:
        """Forgets a command that it has not begun."""
        self.wanted = self._begun

    def _work(self) -> None:
        try:
            while True:
                self._begun = closing = self.wanted
                if closing and not self._reached:  # any width counts as a grasp; the loop judges it
                    self._gripper.grasp(0.0, _SPEED, self._force, self._widest, self._widest)
                elif self._reached and not closing:
                    self._gripper.move(self._widest, _SPEED)
                else:
                    time.sleep(_POLL)
                self._width = self._gripper.state.width
                self._reached = closing
        except Exception as error:  # the driver reports it
            self.error = error
