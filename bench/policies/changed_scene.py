"""`--robot gym:bench.policies.changed_scene:Changed-v0,task=NAME-v3`: a Meta-World task that only looks different."""

import colorsys
from typing import Any

import gymnasium
import numpy as np

from ocr_rt.environments.kinds.metaworld import PixelTask

import mujoco  # isort: skip

_SHAPES = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CYLINDER
_TABLE = (-0.4, 0.4), (0.4, 0.9)  # m: the low and the high corner of where strangers stand
_SIZE, _CLEARANCE = (0.015, 0.035), 0.1  # m: half a stranger's width, and from its centre to any other thing's
_BRIGHTNESS = 0.6, 1.3


class ChangedTask(PixelTask):
    """Each episode has a table of any colour, other lights, and three strange objects that nothing can touch."""

    def __init__(self, task: str) -> None:
        super().__init__(task, ["corner4"])
        self._light, self._ambient = self.model.light_diffuse.copy(), self.model.vis.headlight.ambient.copy()
        self._random, self._strangers = np.random.default_rng(0), list[tuple[Any, ...]]()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        random = self._random = np.random.default_rng(seed)
        self.model.material("table_wood").rgba[:] = self._colour(most_saturation=0.7)
        tint = random.uniform(*_BRIGHTNESS) * random.uniform(0.85, 1.15, 3)
        self.model.light_diffuse[:], self.model.vis.headlight.ambient[:] = self._light * tint, self._ambient * tint
        self.model.light_dir[:, :2] = random.uniform(-1, 1, (self.model.nlight, 2))
        _, info = super().reset(seed=seed)
        self._strangers = [self._stranger(shape) for shape in _SHAPES]
        return self.observe(), info

    def stage(self, view: str) -> mujoco.MjvScene:
        scene = super().stage(view)
        for stranger in self._strangers:
            mujoco.mjv_initGeom(scene.geoms[scene.ngeom], *stranger)
            scene.ngeom += 1
        return scene

    def _stranger(self, shape: mujoco.mjtGeom) -> tuple[Any, ...]:
        """As `mjv_initGeom` takes it."""
        things = np.vstack([self.data.geom_xpos, self.data.site_xpos])
        things = things[(things[:, 2] > 0) & (things[:, 2] < 0.15), :2]
        places = self._random.uniform(*_TABLE, (200, 2))
        is_free = np.linalg.norm(places[:, None] - things, axis=2).min(axis=1) > _CLEARANCE
        size = self._random.uniform(*_SIZE)
        return shape, np.full(3, size), np.append(places[is_free.argmax()], size), np.eye(3).ravel(), self._colour(1)

    def _colour(self, most_saturation: float) -> np.ndarray:
        hue, saturation, value = self._random.uniform([0, 0, 0.3], [1, most_saturation, 0.9])
        return np.array([*colorsys.hsv_to_rgb(hue, saturation, value), 1], np.float32)


gymnasium.register("Changed-v0", ChangedTask, disable_env_checker=True)
