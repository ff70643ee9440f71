"""A task's scene, and the clock that moves it."""

from collections.abc import Sequence

import mujoco
import numpy as np

from ocr_rt.errors import choose
from ocr_rt.policy.instructions import same_words
from ocr_rt.rig import FRANKA_HAND, Rig
from ocr_rt.sim.camera import SimCamera, add_cameras
from ocr_rt.sim.franka import SimFranka, arm_spec, pointing_down
from ocr_rt.sim.tasks import TASKS

_SERVO_PERIOD = 0.02  # s
_START = np.array([[0.36, -0.1, 0.27], [0.48, 0.1, 0.33]])  # where the tool begins: low and high
_FINGERTIPS = 0.008  # m: the tool's height when they touch the table
_DISTURB_AFTER = 0.3  # s


class World:
    """Also the loop's clock: time passes only while the loop sleeps, however long a tick took."""

    name = "lock-step"

    def __init__(self, task: str, views: Sequence[str] = ("front",), with_depth: bool = False) -> None:
        self.task = TASKS[choose("--task", task, TASKS)]()
        spec = arm_spec()
        _add_room(spec)
        add_cameras(spec, self.task.views)
        self.task.furnish(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.robot = SimFranka(self.model, self.data)
        known = self.task.views
        self.cameras = {
            view: SimCamera(self.model, self.data, choose("The view", view, known), with_depth) for view in views
        }
        self.rig = Rig(
            robot="fr3",
            sim_task=task,
            flange_from_tool=FRANKA_HAND,
            limits=self.robot.limits,
            table_height=_FINGERTIPS,
            home=tuple(pointing_down(_START.mean(axis=0), 0.0).vector),
            cameras=tuple(camera.spec for camera in self.cameras.values()),
        )
        self._disturbance: np.random.Generator | None = None

    @property
    def camera(self) -> SimCamera:
        """The first."""
        return next(iter(self.cameras.values()))

    def reset(self, stream: int, seed: int, episode: int, disturb: bool = False, instruction: str = "") -> None:
        mujoco.mj_resetData(self.model, self.data)
        layout, noise, disturbance = self.lay_out(stream, seed, episode, instruction)
        self.robot.place(pointing_down(layout.uniform(*_START), 0.0))
        for camera in self.cameras.values():
            camera.seed(noise)
        self._disturbance = None
        self.sleep_until(0.5)  # the objects settle
        self.data.time = 0.0
        self._disturbance = disturbance if disturb else None

    def lay_out(self, stream: int, seed: int, episode: int, instruction: str) -> list[np.random.Generator]:
        """The objects alone. With no `instruction`, the task's own take turns. Returns the episode's random streams."""
        known = self.task.instructions
        if instruction and len(known) > 1:
            instruction = choose("--instruction", same_words(instruction), known)
        self.task.instruction = instruction or known[(seed + episode) % len(known)]
        streams = np.random.default_rng([stream, seed, episode]).spawn(3)
        self.task.lay_out(self.data, streams[0])
        self.data.qvel[self.data.joint(next(iter(self.task.props))).id :] = 0  # each of the arm's joints has one value
        return streams

    def snapshot(self) -> dict[str, list[float]]:
        """All that another World of this task needs to look the same."""
        return {
            "positions": self.data.qpos.tolist(),
            "colours": self.model.geom_rgba.ravel().astype(float).round(4).tolist(),
        }

    def show(self, positions: list[float], colours: list[float]) -> None:
        self.data.qpos[:], self.model.geom_rgba.flat = positions, colours
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)

    def now(self) -> float:
        return self.data.time

    def sleep_until(self, deadline: float) -> None:
        step = self.model.opt.timestep
        while (steps := round(min(deadline - self.data.time, _SERVO_PERIOD) / step)) > 0:
            if self._disturbance is not None and self.data.time >= _DISTURB_AFTER:
                self.task.disturb(self.data, self._disturbance)
                self._disturbance = None
            self.robot.servo(steps * step)
            mujoco.mj_step(self.model, self.data, steps)
        mujoco.mj_forward(self.model, self.data)

    def score(self) -> bool:
        """Whether the task is achieved, once things have had up to 2 s of its time to come to rest."""
        end = min(self.now() + 2.0, self.task.time_limit)
        while not self.task.succeeded(self.model, self.data):
            if self.now() + 0.1 > end:
                return False
            self.sleep_until(self.now() + 0.1)
        return True

    def close(self) -> None:
        for camera in self.cameras.values():
            camera.close()


def set_drawing(spec: mujoco.MjSpec) -> None:
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.25] * 3
    spec.visual.headlight.specular = [0] * 3
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 16, 10, 1


def _add_room(spec: mujoco.MjSpec) -> None:
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # a held object does not creep
    set_drawing(spec)
    room = spec.worldbody
    room.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=[-0.3, 0.5, -1], diffuse=[0.45] * 3)
    room.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[2, 2, 1], rgba=[0.6, 0.46, 0.32, 1])
    wall = {"size": [0.01, 2, 1], "pos": [-0.35, 0, 1], "rgba": [0.55, 0.58, 0.6, 1]}
    room.add_geom(name="wall", type=mujoco.mjtGeom.mjGEOM_BOX, contype=0, conaffinity=0, **wall)
