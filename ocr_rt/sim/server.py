"""`ocr-rt sim serve`: a task's scene behind libfranka's protocol, on loopback."""

import json
import socket
import threading
import time
from contextlib import closing, suppress
from typing import Any

from ocr_rt.control.environment import EVALUATION
from ocr_rt.errors import OcrError, UsageError
from ocr_rt.robots.franka.refusals import is_loopback
from ocr_rt.sim.camera import view_spec
from ocr_rt.sim.protocol import Protocol
from ocr_rt.sim.remote import LONGEST, PORT
from ocr_rt.sim.served_arm import ServedArm
from ocr_rt.sim.world import World
from ocr_rt.terminal.output import say

import mujoco  # isort: skip

STEP = 0.001  # s
_CATCH_UP = 0.02  # s


class SceneServer:
    def __init__(self, task: str, host: str, protocol: type[Protocol] = Protocol) -> None:
        if not is_loopback(host):
            raise UsageError(f"--host {host} is not a loopback address, such as 127.0.0.1.")
        self.world = World(task, views=())
        self.world.model.opt.timestep = STEP
        self.world.reset(EVALUATION, 0, 0)
        self.protocol = protocol(ServedArm(self.world), [host])
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        try:
            self.protocol.init()
            self._socket.bind((host, PORT))
        except OSError as error:
            raise UsageError(f"Ports 1337 to {PORT} of {host} are in use. Is another simulator running?") from error

    def step(self) -> None:
        with suppress(ConnectionError):  # the next step finds that the client has gone
            self.protocol.process_commands()
        self.world.robot.move_fingers(STEP)
        mujoco.mj_step(self.world.model, self.world.data)
        self.protocol.detect_collision()
        with suppress(ConnectionError):
            self.protocol.send_state()
        with suppress(BlockingIOError, ValueError, KeyError, TypeError):
            request, sender = self._socket.recvfrom(LONGEST)
            self._socket.sendto(json.dumps(self._reply(**json.loads(request))).encode(), sender)

    def run(self, over: threading.Event) -> None:
        due = time.monotonic()
        while not over.is_set():
            self.step()
            due = max(due + STEP, time.monotonic() - _CATCH_UP)
            time.sleep(max(0.0, due - time.monotonic()))

    def close(self) -> None:
        self.protocol.cleanup()
        self._socket.close()

    def _reply(self, number: int, question: str, details: dict[str, Any]) -> dict[str, object]:
        answers = {"rig": self._rig, "look": self.world.snapshot, "reset": self._reset, "score": self._score}
        try:
            return {"number": number, "answer": answers[question](**details)}  # type: ignore[operator]
        except OcrError as error:
            return {"number": number, "error": str(error)}

    def _rig(self) -> dict[str, object]:
        views = {view: view_spec(self.world.model, view, with_depth=True) for view in self.world.task.views}
        rig = self.world.rig.model_copy(update={"cameras": (views["front"],)})
        return {"rig": rig.model_dump(), "views": {view: spec.model_dump() for view, spec in views.items()}}

    def _reset(self, seed: int, episode: int, instruction: str) -> dict[str, object]:
        """The arm stays where it is. Whatever it holds is put back on the table."""
        self.world.lay_out(EVALUATION, seed, episode, instruction)
        return {"instruction": self.world.task.instruction, "time_limit": self.world.task.time_limit}

    def _score(self) -> bool:
        return self.world.task.succeeded(self.world.model, self.world.data)


def serve(task: str, host: str) -> None:
    with closing(SceneServer(task, host)) as server:
        say(f"Serving {task}. Run a plan with: --robot franka:{host}")
        server.run(threading.Event())
