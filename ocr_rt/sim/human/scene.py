"""Rubbish in Bin at somebody's table: other bins, paper, furniture and light than the robot's, and no robot."""

from collections.abc import Callable, Mapping
from colorsys import hsv_to_rgb

import mujoco
import numpy as np

from ocr_rt.sim.tasks.rubbish_in_bin import RubbishInBin, add_paper
from ocr_rt.sim.tasks.shapes import GEOM, add_ball, add_tub, ball
from ocr_rt.sim.tasks.task import Prop

_BINS = (
    (Prop(0.065, 0.11), (0.2, 0.2, 0.22)),
    (Prop(0.085, 0.12), (0.15, 0.42, 0.25)),
    (Prop(0.07, 0.08), (0.55, 0.57, 0.6)),
    (Prop(0.08, 0.1), (0.25, 0.45, 0.75)),
    (Prop(0.07, 0.1), (0.45, 0.3, 0.2)),
)
_PAPERS = (0.021, (0.97, 0.97, 0.97)), (0.023, (0.9, 0.9, 0.95)), (0.026, (0.96, 0.93, 0.8)), (0.028, (0.9, 0.88, 0.85))
_SMALL = ball(0.027)


def _geom(kind: mujoco.mjtGeom, size: list[float], *colour: float) -> Callable[[mujoco.MjsBody], object]:
    return lambda body: body.add_geom(type=kind, size=size, rgba=[*colour, 1])


DISTRACTORS: dict[str, Callable[[mujoco.MjsBody], object]] = {
    "red apple": lambda body: add_ball(body, _SMALL, (0.7, 0.12, 0.1)),
    "green apple": lambda body: add_ball(body, _SMALL, (0.45, 0.7, 0.15)),
    "lemon": _geom(GEOM.mjGEOM_ELLIPSOID, [0.034, 0.025, 0.027], 0.95, 0.85, 0.15),
    "toy block": _geom(GEOM.mjGEOM_BOX, [0.02, 0.02, 0.027], 0.9, 0.4, 0.1),
    "white candle": _geom(GEOM.mjGEOM_CYLINDER, [0.02, 0.04, 0], 0.95, 0.95, 0.92),
}
WORDS, OTHER_WORDS = {"rubbish": "paper ball", "bin": "trash bin"}, (*DISTRACTORS, "hand")


class AtHome(RubbishInBin):
    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self._random, self._piece = random, int(random.integers(len(_PAPERS)))
        container, self._colour = _BINS[random.integers(len(_BINS))]
        self.props = {**self.props, "bin": container, "rubbish": ball(_PAPERS[self._piece][0])}

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        add_tub(bodies["bin"], self.props["bin"], self._colour, mass=0.3)
        add_paper(spec, bodies["rubbish"], *_PAPERS[self._piece], seed=10 + self._piece)
        for place, name in enumerate(self._random.permutation(list(DISTRACTORS))[:2]):
            DISTRACTORS[name](bodies[f"apple{place}"])
        self._add_room(spec)

    def _add_room(self, spec: mujoco.MjSpec) -> None:
        random, room = self._random, spec.worldbody
        spec.visual.headlight.ambient = [random.uniform(0.3, 0.5)] * 3
        tint = random.uniform(0.3, 0.55) * random.uniform(0.9, 1.1, 3)
        room.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=[*random.normal(0, 0.5, 2), -1], diffuse=tint)
        for name, size, top in ("table", [*random.uniform(0.4, 0.7, 2), 0.02], 0.0), ("floor", [5, 5, 0.02], -0.7):
            colour = np.array(hsv_to_rgb(random.random(), random.uniform(0, 0.5), random.uniform(0.25, 0.8)))
            pattern = {"rgb1": colour, "rgb2": colour * random.uniform(0.7, 1), "width": 64, "height": 64}
            spec.add_texture(
                name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER, **pattern
            )
            material = spec.add_material(name=name, texrepeat=random.uniform(0.5, 12, 2), specular=0)
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
            room.add_geom(type=GEOM.mjGEOM_BOX, size=size, pos=[0.5, 0, top - size[2]], material=name)
