"""Rubbish in Bin: put a ball of paper into the bin, and leave the two apples."""

import itertools
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.tasks.shapes import GEOM, add_ball, add_tub, ball
from ocr_rt.sim.tasks.task import Prop, Task, over

_BIN, _RUBBISH, _APPLE = Prop(0.075, 0.09), ball(0.024), ball(0.027)
_PROPS = {"bin": _BIN, "rubbish": _RUBBISH, "apple0": _APPLE, "apple1": _APPLE}
# The hand is 20 cm wide, and must fit beside the bin.
_CLEARANCE = {("bin", "rubbish"): 0.19, ("apple", "bin"): 0.115, ("apple", "rubbish"): 0.085, ("apple", "apple"): 0.06}


class RubbishInBin(Task):
    instructions = ("put the rubbish in the bin",)
    props = _PROPS
    objects = "rubbish", "bin"

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        clear = _BIN.height + 0.06
        return [
            over(data, "rubbish", clear - 0.02, closed=False),
            over(data, "rubbish", 0.018, closed=True),
            over(data, "rubbish", clear, closed=True),
            over(data, "bin", clear, closed=False),
        ]

    def bounds(self, data: mujoco.MjData) -> dict[str, np.ndarray]:
        cube = _RUBBISH.radius * np.array(list(itertools.product([-0.6, 0.6], repeat=3)))
        return super().bounds(data) | {"rubbish": data.body("rubbish").xipos + cube}

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        return self._lies_in(data, "rubbish", "bin", below=_BIN.height - _RUBBISH.radius)

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        add_tub(bodies["bin"], _BIN, (0.16, 0.3, 0.5), mass=0.3)
        add_paper(spec, bodies["rubbish"], _RUBBISH.radius, (0.95, 0.94, 0.88), seed=3)
        add_ball(bodies["apple0"], _APPLE, (0.75, 0.1, 0.08))
        add_ball(bodies["apple1"], _APPLE, (0.5, 0.68, 0.12))

    def _groups(self) -> Sequence[Sequence[str]]:
        return ["bin", "rubbish"], ["apple0", "apple1"]

    def _clearance(self, one: str, other: str) -> float:
        return _CLEARANCE[one.rstrip("01"), other.rstrip("01")]


def add_paper(spec: mujoco.MjSpec, body: mujoco.MjsBody, radius: float, colour: Sequence[float], seed: int) -> None:
    """An irregular solid of flat facets."""
    random = np.random.default_rng(seed)
    corners = random.normal(size=(40, 3))
    corners *= radius * random.uniform(0.85, 1, (40, 1)) / np.linalg.norm(corners, axis=1, keepdims=True)
    spec.add_mesh(name="paper", uservert=corners.ravel())
    body.add_geom(
        type=GEOM.mjGEOM_MESH,
        meshname="paper",
        rgba=[*colour, 1],
        mass=0.02,
        condim=6,
        friction=[1, 0.01, 0.002],
        solref=[0.005, 1],
        priority=2,
    )
