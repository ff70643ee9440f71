"""Shapes that several tasks use."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from ocr_rt.sim.tasks.task import Prop

GEOM = mujoco.mjtGeom
ROLLING: dict[str, Any] = {"condim": 6, "friction": [1, 0.01, 0.003], "priority": 1}  # a round thing comes to rest
_WALL = 0.004  # m


def add_tub(
    body: mujoco.MjsBody, prop: Prop, colour: Sequence[float], mass: float, staves: int = 16, **options: Any
) -> None:
    """An open cylinder. `mass` is its floor's, and each stave has a thirtieth of that."""
    radius, options = prop.radius - _WALL / 2, {"rgba": [*colour, 1], **options}
    body.add_geom(type=GEOM.mjGEOM_CYLINDER, size=[radius, 0.005, 0], pos=[0, 0, 0.005], mass=mass, **options)
    for angle in np.linspace(0, 2 * np.pi, staves, endpoint=False):
        body.add_geom(
            type=GEOM.mjGEOM_BOX,
            size=[_WALL / 2, prop.radius * np.tan(np.pi / staves), (prop.height - 0.002) / 2],
            pos=[radius * np.cos(angle), radius * np.sin(angle), (prop.height + 0.002) / 2],
            quat=[np.cos(angle / 2), 0, 0, np.sin(angle / 2)],
            mass=mass / 30,
            **options,
        )


def add_ball(body: mujoco.MjsBody, prop: Prop, colour: Sequence[float], **options: Any) -> None:
    body.add_geom(size=[prop.radius, 0, 0], rgba=[*colour, 1], mass=0.08, **ROLLING | options)


def ball(radius: float) -> Prop:
    return Prop(radius, 2 * radius, origin=radius)
