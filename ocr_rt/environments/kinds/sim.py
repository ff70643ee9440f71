"""`--robot sim`: our own simulator, in lock-step with the loop."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from ocr_rt.cameras.devices import kind_of
from ocr_rt.control.environment import EVALUATION, Environment, RunOptions, Scene
from ocr_rt.control.loop import Tick
from ocr_rt.environments.cameras import choose_devices, view_of
from ocr_rt.environments.demonstrations import RATE_HZ, record_successes
from ocr_rt.errors import SafetyStop, UsageError, choose, needs_extra
from ocr_rt.plan.archive import Plan

if TYPE_CHECKING:
    from ocr_rt.sim.world import World


class SimEnvironment(Environment):
    rate_hz = RATE_HZ

    def __init__(self, world: "World", views: Mapping[str, str], options: RunOptions, plan: Plan | None) -> None:
        """`views` gives the world's view for each camera's name."""
        specs = tuple(world.cameras[view].spec.model_copy(update={"name": name}) for name, view in views.items())
        super().__init__({name: world.cameras[view] for name, view in views.items()}, specs)
        self.world, self.clock, self.robot, self._options = world, world, world.robot, options
        self.rig = world.rig.model_copy(update={"cameras": specs})
        if plan and (statistics := plan.manifest.require_pose_policy().habits):
            self.limits = world.rig.limits.within(statistics.workspace)

    def begin(self, episode: int) -> Scene:
        options = self._options
        self.world.reset(EVALUATION, options.seed, episode, options.disturb, options.instruction)
        return Scene(self.world.task.instruction, self.world.task.time_limit)

    def survives(self, stop: SafetyStop) -> bool:
        return True

    def verdict(self) -> bool | None:
        return self.world.score() if self.robot else None


def open_environment(stack: ExitStack, options: RunOptions, plan: Plan, with_robot: bool = True) -> Environment:
    options.take_only("cameras", "disturb")
    manifest = plan.manifest
    if with_robot:
        manifest.require_pose_policy()
    _require_simulated_cameras(options)
    if not (manifest.rig and manifest.rig.sim_task):
        raise UsageError(
            "This plan was not made in simulation. Give it frames with --camera realsense, webcam or FILE."
        )
    devices = choose_devices(manifest.perception.cameras, options.cameras, manifest.rig)
    views = {name: view_of(device, name) for name, device in devices.items()}
    world = stack.enter_context(closing(_world(manifest.rig.sim_task, list(views.values()), options.with_depth)))
    environment = SimEnvironment(world, views, options, plan if with_robot else None)
    if not with_robot:
        environment.robot = None
    return environment


def record(folder: Path, options: RunOptions) -> int:
    """By the scripted expert; or, for a person's task, by a simulated hand."""
    options.take_only("cameras", "clumsy", "fluent")
    _require_simulated_cameras(options)
    with needs_extra("sim"):
        from ocr_rt.sim.expert import demonstrate
        from ocr_rt.sim.human.film import film
        from ocr_rt.sim.tasks import HUMAN_TASK, TASKS

    if choose("--task", options.task, TASKS) == HUMAN_TASK:
        return film(folder, options.episodes, options.seed)
    rate_hz, views = options.rate_hz or RATE_HZ, [view_of(device) for device in options.cameras or ["sim"]]
    with closing(_world(options.task, views, with_depth=True)) as world:

        def attempt(layout: int) -> list[Tick]:
            return demonstrate(
                world, options.seed, layout, options.instruction, rate_hz, options.clumsy, fluent=options.fluent
            )

        setup = SimEnvironment(world, {view: view for view in views}, options, None).recording_setup(rate_hz)
        return record_successes(folder, setup, options.episodes, attempt)


def _require_simulated_cameras(options: RunOptions) -> None:
    if options.which:
        raise UsageError("--robot sim takes nothing after it. A plan names its task, and `record` has --task.")
    if any(kind_of(device) != "sim" for device in options.cameras):
        raise UsageError("--robot sim needs --camera sim: no other shows where the arm goes. Use --robot none.")


def _world(task: str, views: list[str], with_depth: bool) -> "World":
    with needs_extra("sim"):
        from ocr_rt.sim.world import World

        return World(task, views, with_depth)
