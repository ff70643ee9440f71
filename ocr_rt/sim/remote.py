"""The served scene, from outside: what libfranka's protocol has no words for goes as JSON datagrams, on loopback."""

from __future__ import annotations

import json
import socket
import time
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ocr_rt.errors import RobotError, UsageError, choose, needs_extra
from ocr_rt.observation import Frame
from ocr_rt.rig import CameraSpec, Rig

if TYPE_CHECKING:
    from ocr_rt.sim.world import World

PORT = 1339  # after the arm's and the hand's
LONGEST = 1 << 16  # bytes
_PATIENCE = 3.0  # s


class RemoteScene:
    def __init__(self, host: str) -> None:
        self._socket, self._asked = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), 0
        self._socket.settimeout(_PATIENCE)
        self._socket.connect((host, PORT))
        self._views, self._with_depth = list[str](), False

    @classmethod
    def find(cls, host: str) -> RemoteScene | None:
        try:
            (scene := cls(host)).ask("rig")
        except (OSError, RobotError):
            return None
        return scene

    @cached_property
    def _description(self) -> dict[str, Any]:
        return self.ask("rig")

    @property
    def rig(self) -> Rig:
        return Rig.model_validate(self._description["rig"])

    def ask(self, question: str, **details: object) -> Any:
        self._asked += 1
        try:
            self._socket.send(json.dumps({"number": self._asked, "question": question, "details": details}).encode())
            while (reply := json.loads(self._socket.recv(LONGEST)))["number"] != self._asked:
                pass
        except OSError as error:
            raise RobotError(f"The connection to `ocr-rt sim serve` was lost ({error}).") from error
        if "error" in reply:
            raise UsageError(reply["error"])
        return reply["answer"]

    def camera(self, view: str, name: str, with_depth: bool) -> tuple[_Camera, CameraSpec]:
        """It is drawn here, so that the server has its time for the arm."""
        specs = self._description["views"]
        self._views.append(choose("The view", view, specs))
        self._with_depth = with_depth
        spec = CameraSpec.model_validate(specs[view] | {"name": name} | ({} if with_depth else {"depth_scale": None}))
        return _Camera(self, view), spec

    def warm_up(self) -> None:
        """The first frame loads MuJoCo, which can take longer than a moving arm waits for a target."""
        for view in self._views:
            self.draw(view)

    def draw(self, view: str) -> Frame:
        world, now = self._world, time.monotonic()
        world.show(**self.ask("look"))
        return replace(world.cameras[view].newest(), time=now)

    def close(self) -> None:
        self._socket.close()
        if "_world" in vars(self):
            self._world.close()

    @cached_property
    def _world(self) -> World:
        """Not before it is needed: see ocr_rt.sim."""
        with needs_extra("sim"):
            from ocr_rt.sim.world import World

            return World(str(self.rig.sim_task), self._views, self._with_depth)


class _Camera:
    def __init__(self, scene: RemoteScene, view: str) -> None:
        self._scene, self._view = scene, view

    def newest(self) -> Frame:
        return self._scene.draw(self._view)
