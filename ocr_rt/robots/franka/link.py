"""What the two processes say to each other. Times are on the monotonic clock, which they share."""

import pickle
import socket
from dataclasses import dataclass

from ocr_rt.errors import OcrError
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import PoseVector, Rig

_LONGEST = 1 << 16  # bytes


@dataclass(frozen=True)
class Ready:
    """The child has loaded its libraries. Any wait from here on is for the robot."""


@dataclass(frozen=True)
class Connect:
    host: str
    rig: Rig | None  # None only reads
    real_time: bool


@dataclass(frozen=True)
class Start:
    number: int
    recover: bool
    guided: bool  # the arm gives way to a hand, and only the gripper follows targets


@dataclass(frozen=True)
class Target:
    waypoint: Waypoint
    expires: float


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class Report:
    time: float
    state: RobotState | None = None
    flange_from_tool: PoseVector | None = None
    started: int = 0  # the number of the last Start that it has acted on
    fault: OcrError | None = None  # in every report until the next Start


class Link:
    """Sending never blocks: a message to a process that has stalled or died is dropped."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, message: object) -> bool:
        try:
            return bool(self.connection.send(pickle.dumps(message), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL))
        except OSError:
            return False

    def receive(self) -> object:
        """Blocks. None once the other process has gone."""
        try:
            return pickle.loads(data) if (data := self.connection.recv(_LONGEST)) else None
        except OSError:
            return None
