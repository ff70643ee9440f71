"""The scene of `ocr-rt sim serve`: a Franka like any other, but the simulator sets the scene.

An operator is asked all that a real arm asks, so that it can be rehearsed. With none, the simulator judges.
"""

import time
from typing import Any

from ocr_rt.control.environment import Scene
from ocr_rt.environments.franka.arm import ArmEnvironment
from ocr_rt.errors import Doubt, SafetyStop
from ocr_rt.sim.remote import RemoteScene
from ocr_rt.terminal.output import say

_SETTLING = 2.0  # s


class ServedEnvironment(ArmEnvironment):
    def __init__(self, server: RemoteScene, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._server = server

    def begin(self, episode: int) -> Scene | None:
        self._server.warm_up()
        return super().begin(episode)

    def survives(self, stop: SafetyStop) -> bool:
        return isinstance(stop, Doubt)

    def verdict(self) -> bool | None:
        succeeded = self._succeeds_once_settled()
        if self._options.dry_run or self.operator.present:
            say(f"The simulator sees {'a' if succeeded else 'no'} success.")
            return super().verdict()
        return succeeded

    def _succeeds_once_settled(self) -> bool:
        end = time.monotonic() + _SETTLING
        while not self._server.ask("score"):
            if time.monotonic() > end:
                return False
            time.sleep(0.1)
        return True

    def _set_scene(self, episode: int) -> Scene:
        options = self._options
        scene = self._server.ask("reset", seed=options.seed, episode=episode, instruction=options.instruction)
        return Scene(scene["instruction"], scene["time_limit"])
