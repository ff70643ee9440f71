"""Frames of the simulator with their true masks, as the plan was taught and with something changed."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.control.environment import EVALUATION
from ocr_rt.control.loop import Loop, Tick
from ocr_rt.environments.demonstrations import RATE_HZ
from ocr_rt.errors import UsageError
from ocr_rt.observation import Frame
from ocr_rt.plan.manifest import Manifest
from ocr_rt.sim.expert import Expert
from ocr_rt.sim.world import World

Change = Callable[[World, np.random.Generator], None]


def _relight(world: World, random: np.random.Generator) -> None:
    """From half to one and a third times as bright, warmer or cooler, and from another side."""
    model = world.model
    gain = random.uniform(0.5, 1.33) * (1 + random.uniform(-0.12, 0.12) * np.array([1, 0, -1]))
    for colour in model.light_diffuse, model.vis.headlight.ambient, model.vis.headlight.diffuse:
        colour *= gain
    model.light_dir[:] = Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).apply(model.light_dir)


def _nudge(world: World, random: np.random.Generator) -> None:
    """By 3 cm and 3 degrees."""
    camera, (shift, axis) = world.model.camera(world.camera.name), Rotation.random(2, random).apply([1, 0, 0])
    camera.pos += 0.03 * shift
    turned = Rotation.from_quat(np.roll(camera.quat, -1)) * Rotation.from_rotvec(np.radians(3) * axis)
    camera.quat = np.roll(turned.as_quat(), 1)


def _add_strangers(world: World, random: np.random.Generator) -> None:
    """Round things that do not matter, such as apples, become cubes of any colour."""
    import mujoco  # not before ocr_rt.sim, which chooses how it draws

    model = world.model
    for name in sorted(world.task.props.keys() - set(world.task.objects)):
        geom = model.geom(model.body(name).geomadr[0])
        if geom.type == mujoco.mjtGeom.mjGEOM_SPHERE:
            geom.type, geom.size, geom.rgba = mujoco.mjtGeom.mjGEOM_BOX, geom.size[0], [*random.random(3), 1]


CHANGES: dict[str, Change | None] = {
    "new layouts": None,
    "other lighting": _relight,
    "nudged camera": _nudge,
    "unseen distractors": _add_strangers,
    "objects come and go": None,
}


def task_of(manifest: Manifest) -> str:
    if not (manifest.rig and manifest.rig.sim_task):
        raise UsageError("This plan was not made in simulation. Give it frames with --source FILE.")
    return manifest.rig.sim_task


def episodes(task: str, condition: str, count: int, seed: int) -> Iterator[list[tuple[Frame, np.ndarray]]]:
    """The expert drives, so the arm is in view and hides things as it would at work."""
    for episode in range(count):
        with closing(World(task)) as world:
            if change := CHANGES[condition]:
                change(world, np.random.default_rng([seed, episode]))
            world.reset(EVALUATION, seed, episode)
            yield _film(world, vanish=condition == "objects come and go")


def _film(world: World, vanish: bool) -> list[tuple[Frame, np.ndarray]]:
    names, frames = list(world.task.bounds(world.data)), list[tuple[Frame, np.ndarray]]()

    def keep(tick: Tick) -> None:
        frames.append((tick.observation.frames[world.camera.name], world.camera.true_labels(names)))
        for index, name in enumerate(names if vanish else []):  # each in turn is not drawn, for five frames
            gone = len(frames) // 5 % (len(names) + 1) == index + 1
            world.model.geom_group[world.model.geom_bodyid == world.model.body(name).id] = 5 * gone

    Loop(world.cameras, world.robot, world, RATE_HZ).run(Expert(world), keep, world.task.time_limit)
    return frames
