"""Fruit in pot: of ten things on a counter, put the fruit that is named into the green pot."""

from collections.abc import Mapping

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.tasks.shapes import GEOM, ROLLING, add_ball, add_tub, ball
from ocr_rt.sim.tasks.task import Prop, Task, over

_FRUIT = "apple", "eggplant", "pineapple"
_PROPS = {
    "pot": Prop(0.075, 0.05),
    "apple": ball(0.025),
    "eggplant": Prop(0.04, 0.038, origin=0.019),
    "pineapple": Prop(0.024, 0.075),
    "black pot": Prop(0.055, 0.045),
    "toaster": Prop(0.055, 0.05),
    "pan": Prop(0.05, 0.02),
    "burger plate": Prop(0.045, 0.035),
    "lemon": ball(0.02),
    "sponge": Prop(0.035, 0.02),
}
_VIEWS = {"front": ((1.4, 0.0, 0.95), (0.48, 0.0, 0.05)), "side": ((0.55, -1.1, 0.9), (0.48, 0.0, 0.05))}
_FINGER_ROOM, _HAND_ROOM = 0.065, 0.105  # m from a fruit's centre, beside a low thing and a tall one


class FruitInPot(Task):
    instructions = tuple(f"{fruit} in green pot" for fruit in _FRUIT)
    props = _PROPS
    objects = *_FRUIT, "pot"
    area = np.array([[0.33, -0.34], [0.67, 0.34]])
    views = _VIEWS

    @property
    def target(self) -> str:
        return _FRUIT[self.instructions.index(self.instruction)]

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        fruit, yaw = self.target, None
        if fruit == "eggplant":  # the fingers close across it
            x, y, _ = data.body(fruit).xmat.reshape(3, 3)[:, 0]
            yaw = float(np.arctan(y / x))
        grasp = 0.04 if fruit == "pineapple" else 0.02
        return [
            over(data, fruit, 0.13, closed=False, yaw=yaw),
            over(data, fruit, grasp, closed=True, yaw=yaw),
            over(data, fruit, 0.15, closed=True, yaw=yaw),
            over(data, "pot", 0.15, closed=True),
            over(data, "pot", 0.075, closed=False),
        ]

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        return self._lies_in(data, self.target, "pot", below=_PROPS["pot"].height)

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        def add(name: str, kind: mujoco.mjtGeom, size: list[float], at: list[float], colour: list[float]) -> None:
            firm = {**ROLLING, "solref": [0.005, 1]} if name in _FRUIT else {}
            lying = {"quat": [1, 0, 1, 0]} if kind == GEOM.mjGEOM_CAPSULE else {}
            bodies[name].add_geom(type=kind, size=size, pos=at, rgba=[*colour, 1], density=500, **firm, **lying)

        add_tub(bodies["pot"], _PROPS["pot"], (0.15, 0.55, 0.25), mass=0.5)
        add_tub(bodies["black pot"], _PROPS["black pot"], (0.1, 0.1, 0.11), mass=0.4, staves=12)
        add_tub(bodies["pan"], _PROPS["pan"], (0.2, 0.2, 0.22), mass=0.3, staves=12)
        add_ball(bodies["apple"], _PROPS["apple"], (0.75, 0.1, 0.08))
        add_ball(bodies["lemon"], _PROPS["lemon"], (0.92, 0.88, 0.2))
        add("eggplant", GEOM.mjGEOM_CAPSULE, [0.019, 0.018, 0], [0, 0, 0], [0.33, 0.12, 0.42])
        add("eggplant", GEOM.mjGEOM_SPHERE, [0.009, 0, 0], [0.033, 0, 0], [0.3, 0.5, 0.2])
        add("pineapple", GEOM.mjGEOM_CYLINDER, [0.023, 0.027, 0], [0, 0, 0.027], [0.85, 0.6, 0.12])
        add("pineapple", GEOM.mjGEOM_ELLIPSOID, [0.011, 0.011, 0.016], [0, 0, 0.059], [0.2, 0.5, 0.15])
        add("toaster", GEOM.mjGEOM_BOX, [0.046, 0.03, 0.025], [0, 0, 0.025], [0.72, 0.73, 0.76])
        add("burger plate", GEOM.mjGEOM_CYLINDER, [0.045, 0.004, 0], [0, 0, 0.004], [0.92, 0.92, 0.9])
        add("burger plate", GEOM.mjGEOM_ELLIPSOID, [0.026, 0.026, 0.015], [0, 0, 0.02], [0.62, 0.35, 0.15])
        add("sponge", GEOM.mjGEOM_BOX, [0.03, 0.018, 0.01], [0, 0, 0.01], [0.2, 0.45, 0.8])

    def _clearance(self, one: str, other: str) -> float:
        needs = [_PROPS[one].radius + _PROPS[other].radius + 0.005]
        for fruit, beside in (one, _PROPS[other]), (other, _PROPS[one]):
            if fruit in _FRUIT:
                needs.append(beside.radius + (_HAND_ROOM if beside.height > 0.055 else _FINGER_ROOM))
        return max(needs)
