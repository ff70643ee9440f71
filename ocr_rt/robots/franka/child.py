"""The process that owns libfranka. It stops the arm when a target expires, or when its parent goes."""

import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import franky

from ocr_rt.errors import Hold, OcrError, RobotError
from ocr_rt.robots.franka.arm import Arm
from ocr_rt.robots.franka.hand import Hand
from ocr_rt.robots.franka.link import Connect, Link, Ready, Report, Start, Target
from ocr_rt.robots.franka.refusals import INSTALLING

PERIOD = 0.01  # s
_FIRST_TARGET = 2.0  # s after a start
_LIBFRANKA = tuple(each for name, each in vars(franky).items() if name.endswith("Exception"))


class Driver:
    def __init__(self, link: Link, request: Connect) -> None:
        self._link, self._arm = link, Arm(request.host, request.rig, request.real_time)
        self._hand = Hand(request.host, request.rig.grip_force if request.rig else 0.0)
        self._started, self._expires = 0, 0.0
        self._fault: OcrError | None = None

    def run(self) -> None:
        due = time.monotonic()
        try:
            while True:
                if select.select([self._link.connection], [], [], max(0.0, due - time.monotonic()))[0]:
                    if (message := self._link.receive()) is None:
                        orphaned = self._arm.running
                        self._stop()
                        if orphaned:
                            print("The loop's process has gone. The arm was stopped.", file=sys.stderr, flush=True)
                        return
                    self._guarded(self._obey, message)
                else:
                    due = max(due + PERIOD, time.monotonic())
                    self._guarded(self._step, None)
                    self._report()
        finally:
            self._stop()

    def _obey(self, message: object) -> None:
        if isinstance(message, Start):
            self._stop()
            self._started, self._fault = message.number, None
            self._hand.take_stock()
            self._arm.start(message.recover, message.guided)
            self._expires = time.monotonic() + _FIRST_TARGET
        elif not isinstance(message, Target):
            self._stop()
        elif self._arm.running:
            self._arm.aim(message.waypoint)
            self._hand.command(message.waypoint.gripper_closed, self._arm.seconds_to_ease)
            self._expires = message.expires

    def _step(self, _: object) -> None:
        self._hand.raise_failure()
        if self._arm.running and time.monotonic() > self._expires:
            raise Hold("The policy stalled: no new target came in time. The arm was stopped.")
        self._arm.step()

    def _guarded(self, action: Callable[[object], None], message: object) -> None:
        try:
            action(message)
        except (OcrError, *_LIBFRANKA) as error:
            self._stop()
            if not isinstance(fault := explained(error), Hold):
                raise fault from error
            self._fault = self._fault or fault

    def _stop(self) -> None:
        self._hand.cancel()
        with suppress(*_LIBFRANKA):
            self._arm.stop()

    def _report(self) -> None:
        state = self._arm.state(*self._hand.state())
        self._link.send(Report(time.monotonic(), state, self._arm.flange_from_tool, self._started, self._fault))


def explained(error: Exception) -> OcrError:
    if isinstance(error, OcrError):
        return error
    words = " ".join(str(error).removeprefix("libfranka: ").split()).rstrip(".")
    if isinstance(error, franky.IncompatibleVersionException):
        return RobotError(f"The robot speaks another protocol than this franky ({words}). {INSTALLING}")
    if isinstance(error, franky.NetworkException):
        return RobotError(
            f"The connection to the robot failed or was lost ({words}). Check the cable, and FCI in Desk."
        )
    if "user stop" in words.lower():
        return Hold(f"The robot's user stop is pressed ({words}).")
    if isinstance(error, franky.ControlException):
        how = " with a reflex" if "reflex" in words else ""
        return Hold(f"The robot stopped itself{how} ({words}).")
    return RobotError(f"The robot refused: {words}. Unlock its brakes and activate FCI in Desk.")


def main() -> None:
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, lambda *_: sys.exit(1))
    link = Link(socket.socket(fileno=int(sys.argv[1])))
    link.send(Ready())
    try:
        if isinstance(request := link.receive(), Connect):
            Driver(link, request).run()
    except (OcrError, *_LIBFRANKA) as error:
        last = Report(time.monotonic(), started=sys.maxsize, fault=RobotError(str(explained(error))))
        while not link.send(last) and link.receive():  # a stalled parent's queue is full
            pass
        while link.receive():  # to close with a message unread would reset the connection, and lose the report
            pass
    except SystemExit:
        pass
    os._exit(0)  # Python cannot shut down around the hand's thread, which is inside libfranka


if __name__ == "__main__":
    main()
