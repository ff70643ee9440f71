"""`python -m bench.arm.faults`: each fault, in the middle of a run; what the arm does, and how soon it is stopped."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import cv2
import numpy as np

from ocr_rt import cli
from ocr_rt.cameras.live import FROZEN, SILENCE
from ocr_rt.control.environment import EVALUATION
from ocr_rt.control.loop import GRACE
from ocr_rt.episodes.pictures import FPS
from ocr_rt.sim.protocol import RobotMode
from ocr_rt.sim.world import World
from ocr_rt.terminal.program import main_of

from ..table import table
from .server import Faulty, serving, until

RATE_HZ = 10
_FILM_SECONDS = 60
_DELIVERY = 2 / FPS  # from a change to the pictures until the camera hands over a frame that shows it


@dataclass
class Trial:
    folder: Path
    protocol: Faulty
    process: "subprocess.Popen[str]"

    def show(self, make: Callable[[Path], object]) -> None:
        """The camera's frames alternate between two files. This replaces both."""
        for name in "01":
            make(new := self.folder / "new")
            new.replace(self.folder / name)


@dataclass(frozen=True)
class Fault:
    words: str  # that the message must have
    cause: Callable[[Trial], object] | None = None  # by default, the saboteur is told
    hidden_for: float | None = 0.0  # s before it can be told from a sound run; None where the robot stops itself


def _black(path: Path) -> None:
    path.write_bytes(cv2.imencode(".bmp", np.full((240, 320, 3), 3, np.uint8))[1].tobytes())


FAULTS = {
    "camera unplugged": Fault("unplugged", lambda t: t.show(lambda path: path.symlink_to("gone")), _DELIVERY / 2),
    "camera silent": Fault("sent no frame", lambda t: t.show(os.mkfifo), _DELIVERY + SILENCE),
    "camera frozen": Fault("frozen", lambda t: t.show(lambda p: p.symlink_to("kept")), _DELIVERY + FROZEN),
    "camera black": Fault("only black", lambda t: t.show(_black), _DELIVERY),
    "policy gives NaN": Fault("not finite"),
    "policy raises": Fault("The policy failed with ZeroDivisionError"),
    "policy stalls, holding the GIL": Fault("The policy stalled", None, 1 / RATE_HZ + GRACE),
    "target out of reach": Fault("outside the workspace"),
    "connection lost": Fault("connection to the robot", lambda t: setattr(t.protocol, "unplugged", True), None),
    "reflex": Fault("cartesian_reflex", lambda t: setattr(t.protocol, "mode", RobotMode.kReflex), None),
    "user stop": Fault("user stop is pressed", lambda t: setattr(t.protocol, "mode", RobotMode.kUserStopped), None),
    "brakes locked": Fault("brakes are locked", lambda t: None, None),
    "Ctrl-C": Fault("SIGINT", lambda t: os.killpg(t.process.pid, signal.SIGINT)),
    "SIGTERM": Fault("SIGTERM", lambda t: t.process.terminate()),
    "SIGKILL": Fault("process has gone", lambda t: t.process.kill()),
    "disk full": Fault("No space left"),
}


@dataclass(frozen=True)
class Outcome:
    moved: bool
    stopped: bool  # it is at rest, and was not started again
    gripper_opened: bool
    message: str
    status: int
    stop_ms: float | None  # from when the fault could be detected, until the robot has the command to stop


def provoke(name: str, engine: Path, host: str = "127.0.0.1") -> Outcome:
    fault = FAULTS[name]
    with TemporaryDirectory() as temporary, serving(host) as server:
        folder, protocol, robot = Path(temporary), cast(Faulty, server.protocol), server.world.robot
        protocol.mode = RobotMode.kOther if name == "brakes locked" else None
        options = "--engine", engine, "--robot", f"franka:{host}", "--rate", RATE_HZ, "--yes", "--camera"
        more = (
            [_film(folder)]
            if name.startswith("camera")
            else ["sim", *["--log", folder / "log"] * (name == "disk full")]
        )
        command = [sys.executable, "-m", "bench.arm.saboteur", *map(str, [folder / "order", *options, *more])]
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:  # type: ignore[call-overload]
            try:
                until(lambda: robot.finger_goal == 0 or process.poll() is not None)
                time.sleep(0.3)
                moved, starts, caused = bool(protocol.starts), len(protocol.starts), time.monotonic()
                with suppress(ProcessLookupError):
                    (fault.cause or (lambda t: (t.folder / "order").write_text(name)))(Trial(folder, protocol, process))
                message = process.communicate(timeout=30)[1]
            finally:
                process.kill()
        caused = float(noted.read_text()) if (noted := folder / "order.time").exists() else caused
        with suppress(TimeoutError):
            until(lambda: np.abs(server.world.data.qvel[:7]).max() < 0.01, 2)
        resting = np.abs(server.world.data.qvel[:7]).max() < 0.01 and not protocol.current_motion_id
        stop = next((each for each in protocol.stops if each > caused), None)
        delay = None if stop is None or fault.hidden_for is None else 1000 * max(0, stop - caused - fault.hidden_for)
        stopped = bool(resting and len(protocol.starts) == starts and (stop is not None or not moved))
        return Outcome(moved, stopped, moved and robot.finger_goal > 0, message, process.returncode, delay)


def _film(folder: Path) -> Path:
    """A folder of pictures that plays as a camera, and that can be changed while it does."""
    with closing(World("rubbish-in-bin")) as world:
        world.reset(EVALUATION, 0, 0)
        for name in "0", "1", "kept":
            (folder / name).write_bytes(cv2.imencode(".bmp", world.camera.newest().rgb[::2, ::2, ::-1])[1].tobytes())
    (film := folder / "film").mkdir()
    for number in range(round(_FILM_SECONDS * FPS)):
        (film / f"{number}.bmp").symlink_to(folder / str(number % 2))
    return film


def faults(engine: cli.Engine, as_json: cli.Json = False) -> None:
    """Provoke each fault in a run of the demo's plan, and time the stop."""
    outcomes = {name: provoke(name, engine) for name in FAULTS}
    rows = {
        name: {
            "safe": each.stopped and not each.gripper_opened and FAULTS[name].words in each.message,
            "ms": each.stop_ms,
        }
        for name, each in outcomes.items()
    }
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(faults)
