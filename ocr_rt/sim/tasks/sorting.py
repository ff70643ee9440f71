"""Sorting: one thing goes to the green bin or to the black one, and only its looks say which."""

import itertools
from abc import abstractmethod
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.tasks.shapes import GEOM, add_ball, add_tub, ball
from ocr_rt.sim.tasks.task import Prop, Task, over

_BIN, _APPLE, _DIE = Prop(0.07, 0.05), ball(0.027), Prop(0.031, 0.044, origin=0.022)
_BINS = {"green bin": (0.15, 0.55, 0.25), "black bin": (0.12, 0.12, 0.14)}
_BETWEEN_BINS, _BESIDE_A_BIN = 0.18, 0.145  # m, from centre to centre
_SKIN, _BRUISE = (0.75, 0.1, 0.08), (0.3, 0.14, 0.06)
_BRUISE_TURN = 0.6  # rad either way: the bruise stays off the outline, which would give it away
_PIP = 0.007  # m: the radius of each of four, which together are as large as the single one
_FIRM = {"solref": [0.005, 1], "priority": 2}  # with MuJoCo's soft default, a thing creeps out of the fingers
_PAINT = {"contype": 0, "conaffinity": 0, "mass": 0}


class _Sorting(Task):
    """Each of the two states is as likely as the other, wherever things lie."""

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        super().lay_out(data, random)
        is_reject = random.random() < 0.5
        self.goal = list(_BINS)[is_reject]
        self._show(data, is_reject, random)

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        return [
            over(data, self.target, 0.13, closed=False),
            over(data, self.target, 0.022, closed=True),
            over(data, self.target, 0.14, closed=True),
            over(data, self.goal, 0.14, closed=True),
            over(data, self.goal, 0.075, closed=False),
        ]

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        return self._lies_in(data, self.target, self.goal, below=_BIN.height)

    @abstractmethod
    def _show(self, data: mujoco.MjData, is_reject: bool, random: np.random.Generator) -> None:
        """Gives the thing the looks that send it to the black bin, or to the green."""

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        for name, colour in _BINS.items():
            add_tub(bodies[name], _BIN, colour, mass=0.4)

    def _groups(self) -> Sequence[Sequence[str]]:
        return [list(self.props)]

    def _clearance(self, one: str, other: str) -> float:
        return _BESIDE_A_BIN if self.target in (one, other) else _BETWEEN_BINS


class SortFruit(_Sorting):
    instructions = ("put a sound apple in the green bin, and a bruised one in the black",)
    props = {"apple": _APPLE} | dict.fromkeys(_BINS, _BIN)
    objects = tuple(props)

    def _show(self, data: mujoco.MjData, is_reject: bool, random: np.random.Generator) -> None:
        data.model.geom("bruise").rgba[:3] = _BRUISE if is_reject else _SKIN
        half_yaw = random.uniform(-_BRUISE_TURN, _BRUISE_TURN) / 2
        data.joint("apple").qpos[3:] = np.cos(half_yaw), 0, 0, np.sin(half_yaw)

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        super()._shape(spec, bodies)
        add_ball(bodies["apple"], _APPLE, _SKIN, **_FIRM)
        # A smaller ball that just breaks the skin, half-way up the side that faces the front.
        bodies["apple"].add_geom(name="bruise", size=[0.022, 0, 0], pos=[0.0042, 0, 0.0042], **_PAINT)


class SortDice(_Sorting):
    """Both faces have the same colours, in the same amounts, and the same outline."""

    instructions = ("put a die that shows one in the green bin, and one that shows four in the black",)
    props = {"die": _DIE} | dict.fromkeys(_BINS, _BIN)
    objects = tuple(props)

    def _show(self, data: mujoco.MjData, is_reject: bool, random: np.random.Generator) -> None:
        if is_reject:  # half a turn about its x axis
            w, _, _, z = data.joint("die").qpos[3:]
            data.joint("die").qpos[3:] = 0, w, z, 0

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        super()._shape(spec, bodies)
        half, die = _DIE.origin, bodies["die"]
        die.add_geom(type=GEOM.mjGEOM_BOX, size=[half] * 3, rgba=[0.93, 0.9, 0.8, 1], mass=0.05, **_FIRM)
        four = [(_PIP, [x, y, -half]) for x, y in itertools.product([-half / 2, half / 2], repeat=2)]
        for radius, place in (2 * _PIP, [0, 0, half]), *four:
            die.add_geom(
                type=GEOM.mjGEOM_CYLINDER, size=[radius, 2e-4, 0], pos=place, rgba=[0.1, 0.1, 0.5, 1], **_PAINT
            )
