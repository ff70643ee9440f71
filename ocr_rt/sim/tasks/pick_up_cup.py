"""Pick up Cup: lift the red cup, and leave the one of the same shape in another colour."""

from collections.abc import Mapping

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.tasks.shapes import add_tub
from ocr_rt.sim.tasks.task import Prop, Task, over, touching

_CUP, _RED = Prop(0.028, 0.075), np.array([0.8, 0.08, 0.08])
_PROPS = {"cup": _CUP, "other": _CUP}
_ALSO_RED = 0.3  # the difference in the shares of red, green and blue, under which a person could not tell which
_LIFTED = 0.05  # m


class PickUpCup(Task):
    instructions = ("pick up the red cup",)
    props = _PROPS
    objects = ("cup",)

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        super().lay_out(data, random)
        while np.linalg.norm((colour := random.random(3)) / colour.sum() - _RED / _RED.sum()) < _ALSO_RED:
            pass
        data.model.geom_rgba[data.model.geom_bodyid == data.body("other").id, :3] = colour

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        heights = (_CUP.height + 0.06, False), (_CUP.height - 0.022, True), (_CUP.height + 0.08, True)
        return [over(data, "cup", height, closed) for height, closed in heights]

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        cup, other = data.body("cup"), data.body("other")
        held = touching(data, "cup") == {"left_finger", "right_finger"} and cup.xpos[2] > _LIFTED
        return bool(held and cup.xmat[8] > 0.9 and other.xmat[8] > 0.95)  # both are upright

    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None:
        for body in bodies.values():
            add_tub(body, _CUP, _RED.tolist(), mass=0.05, staves=12, solref=[0.005, 1], priority=2)

    def _clearance(self, one: str, other: str) -> float:
        return 0.11  # an open finger fits between them
