"""The scene of `ocr-rt sim serve`: a Franka like any other, but the simulator sets the scene.

An operator is asked all that a real arm asks, so that it can be rehearsed. With none, the simulator judges.
"""

import time
from typing import Any

from ocr_rt.errors import Doubt, SafetyStop
from ocr_rt.sim.remote import RemoteScene
from ocr_rt.stations.arm import ArmStation
from ocr_rt.stations.station import Brief
from ocr_rt.terminal.output import say

_SETTLING = 2.0  # s


class ServedStation(ArmStation):
    def __init__(self, scene: RemoteScene, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._scene = scene

    def survives(self, stop: SafetyStop) -> bool:
        return isinstance(stop, Doubt)

    def verdict(self) -> bool | None:
        end = time.monotonic() + _SETTLING
        while not (succeeded := self._scene.ask("score")) and time.monotonic() < end:
            time.sleep(0.1)
        if self._dry_run or self.operator.present:
            say(f"The simulator sees {'a' if succeeded else 'no'} success.")
            return super().verdict()
        return bool(succeeded)

    def _set_scene(self, episode: int, brief: Brief) -> tuple[str, float]:
        asked = self._scene.ask("reset", seed=brief.seed, episode=episode, instruction=brief.instruction)
        return asked["instruction"], asked["time_limit"]
