"""`ocr_rt.run`, with a policy that sweeps to and fro with its gripper closed, and misbehaves once a file names how.

It writes the time at which the fault could first be seen beside that file.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt import cli
from ocr_rt.control.supervisor import Supervisor
from ocr_rt.episodes.video import VideoWriter
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation
from ocr_rt.pipeline import Pipeline
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.terminal.program import main_of

_STALL_SECONDS = 2
_POSITIONS = {"policy gives NaN": [np.nan, 0, 0.3], "target out of reach": [1.2, 0, 0.3]}


def sabotage(order: Path) -> None:
    act, add = Pipeline.act, VideoWriter.add

    def note() -> None:
        with suppress(FileExistsError), order.with_suffix(".time").open("x") as file:
            file.write(repr(time.monotonic()))

    def misbehave(pipeline: Pipeline, observation: Observation) -> Waypoints:
        fault = order.read_text() if order.exists() else ""
        if fault == "policy stalls, holding the GIL":  # from the moment of the last good target
            note()
            ctypes.PyDLL(None).sleep(_STALL_SECONDS)
        act(pipeline, observation)
        if fault == "disk full":
            _fill_disk()
        elif fault:
            note()
        if fault == "policy raises":
            raise ZeroDivisionError
        position = _POSITIONS.get(fault, [0.42, 0.08 * np.sin(2 * time.monotonic()), 0.28])
        return Waypoints((Waypoint(Pose.from_vector([*position, 1, 0, 0, 0]), True),), False, 0.1)

    def noting(write: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            try:
                write(*arguments)
            except OSError:
                note()
                raise

        return call

    # It grips nothing and aims at nothing, which the supervisor would hold it for.
    Supervisor.allows = lambda *_: True  # type: ignore[method-assign]
    Pipeline.act, VideoWriter.add = misbehave, noting(add)  # type: ignore[assignment,method-assign]


def _fill_disk() -> None:
    """The flight log's open files become /dev/full."""
    with Path("/dev/full").open("wb") as full:
        for link in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                if link.readlink().suffix == ".partial":
                    os.dup2(full.fileno(), int(link.name))


if __name__ == "__main__":
    sabotage(Path(sys.argv.pop(1)))
    main_of(cli.run)
