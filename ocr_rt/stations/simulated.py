"""The simulator, in lock-step with the loop."""

from collections.abc import Mapping

from ocr_rt.errors import SafetyStop
from ocr_rt.sim.world import EVALUATION, World
from ocr_rt.stations.station import Brief, Station


class SimStation(Station):
    rate_hz = 10.0

    def __init__(self, world: World, views: Mapping[str, str], with_robot: bool) -> None:
        """`views` gives the world's view for each of the plan's cameras."""
        specs = tuple(world.cameras[view].spec.model_copy(update={"name": name}) for name, view in views.items())
        super().__init__({name: world.cameras[view] for name, view in views.items()}, specs)
        self._world, self.clock, self.robot = world, world, world.robot if with_robot else None
        self.rig = world.rig.model_copy(update={"cameras": specs})

    def begin(self, episode: int, brief: Brief) -> tuple[str, float]:
        self._world.reset(EVALUATION, brief.seed, episode, brief.disturb, brief.instruction)
        return self._world.task.instruction, self._world.task.time_limit

    def survives(self, stop: SafetyStop) -> bool:
        return True

    def verdict(self) -> bool | None:
        return self._world.score() if self.robot else None
