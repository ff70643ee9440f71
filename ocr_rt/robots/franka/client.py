"""The loop's side."""

import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import cast

from ocr_rt.errors import RobotError, SetupError, install_command
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Limits, PoseVector, Rig, same_pose
from ocr_rt.robots.franka.link import Connect, Link, Report, Start, Stop, Target
from ocr_rt.robots.franka.refusals import INSTALLING, is_loopback

_LOADING, _CONNECTING, _STARTING, _SILENCE = 60.0, 3.5, 5.0, 0.5  # s
_HISTORY = 100  # reports: a second's


class Franka:
    """With no rig it can only be read. While it is `guided`, a start makes the arm give way to a hand."""

    limits: Limits

    def __init__(self, host: str, rig: Rig | None) -> None:
        if find_spec("franky") is None:
            raise SetupError(f"A Franka needs franky. {install_command('franka')}. {INSTALLING}")
        self.guided, self._starts, self._reports = False, 0, deque[Report](maxlen=_HISTORY)
        if rig:
            self.limits = rig.limits
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:  # in a session of its own, so that Ctrl-C reaches it as a stop and not as a signal
            command = [sys.executable, "-m", "ocr_rt.robots.franka.child", str(theirs.fileno())]
            self._child = subprocess.Popen(
                command, pass_fds=[theirs.fileno()], start_new_session=True, stdin=subprocess.DEVNULL
            )
        self._link, self._news, self._loaded = Link(ours), threading.Condition(), threading.Event()
        self._link.send(Connect(host, rig, real_time=rig is not None and not is_loopback(host)))
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            if not self._loaded.wait(_LOADING):
                raise RobotError(f"The robot's process did not load in {_LOADING:g} s. This computer is too busy.")
            silence = f"No Franka answers at {host}. Check the cable and the address, and activate FCI in Desk."
            self.flange_from_tool = cast(PoseVector, self._await(lambda _: True, _CONNECTING, silence).flange_from_tool)
        except BaseException:
            self._child.kill()
            self.close()
            raise

    def require_tool(self, expected: PoseVector, whose: str) -> None:
        if not same_pose(self.flange_from_tool, expected):
            has, wanted = ([round(value, 4) for value in each] for each in (self.flange_from_tool, expected))
            raise RobotError(f"The robot's tool frame is {has}, and {whose} is {wanted}. Set the end effector in Desk.")

    def start(self, recover: bool = False) -> None:
        self._starts += 1
        self._link.send(Start(self._starts, recover, self.guided))
        self._await(lambda report: report.started >= self._starts, _STARTING, "The robot did not start.")

    def state(self, at: float | None = None) -> RobotState:
        began = time.monotonic() - _SILENCE  # after a stall of this process, newer reports are on their way
        silence = "The robot's process has stopped answering."
        report = self._await(lambda each: each.time > began or bool(each.fault), _SILENCE, silence)
        if at is not None:
            with self._news:
                report = min(self._reports, key=lambda each: abs(each.time - at))
        return cast(RobotState, report.state)

    def command(self, target: Waypoint, lifetime: float) -> None:
        self._link.send(Target(target, time.monotonic() + lifetime))

    def stop(self) -> None:
        if not self._link.send(Stop()):
            self._child.kill()  # the robot stops when its connection ends

    def close(self) -> None:
        with suppress(OSError):
            self._link.connection.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(2.0)
        self._child.kill()
        self._child.wait()
        self._link.connection.close()

    def _listen(self) -> None:
        self._link.receive()  # Ready
        self._loaded.set()
        while isinstance(report := self._link.receive(), Report):
            self._add(report)
        last = self._reports[-1].fault if self._reports else None
        ended = last if isinstance(last, RobotError | SetupError) else RobotError("The robot's process has ended.")
        self._add(Report(time.monotonic(), started=sys.maxsize, fault=ended))

    def _add(self, report: Report) -> None:
        with self._news:
            self._reports.append(report)
            self._news.notify_all()

    def _await(self, wanted: Callable[[Report], bool], seconds: float, otherwise: str) -> Report:
        with self._news:
            if not self._news.wait_for(lambda: self._reports and wanted(self._reports[-1]), seconds):
                self._child.kill()
                raise RobotError(otherwise)
            report = self._reports[-1]
        if report.fault:
            raise report.fault
        return report
