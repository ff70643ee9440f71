"""Rubbish in Bin: put a ball of paper into the bin, and leave the two apples."""

import itertools

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.franka import pointing_down

AREA = np.array([[0.35, -0.22], [0.65, 0.22]])  # where objects' centres fall: x and y, low and high
MOUTH, BIN_HEIGHT, _WALL = 0.15, 0.09, 0.004  # m; the mouth is measured outside the walls
RUBBISH_RADIUS, _APPLE_RADIUS = 0.024, 0.027
_STAVES = 16
_RESTING_HEIGHT = {"bin": 0.0, "rubbish": RUBBISH_RADIUS, "apple0": _APPLE_RADIUS, "apple1": _APPLE_RADIUS}
# Between centres. The hand is 20 cm wide, and must fit beside the bin.
_CLEARANCE = {
    ("bin", "rubbish"): 0.19,
    ("apple", "bin"): 0.115,
    ("apple", "rubbish"): 0.085,
    ("apple", "apple"): 0.06,
}
_GEOM = mujoco.mjtGeom


class RubbishInBin:
    instruction = "put the rubbish in the bin"
    time_limit = 20.0

    def furnish(self, spec: mujoco.MjSpec) -> None:
        bodies = {name: spec.worldbody.add_body(name=name) for name in _RESTING_HEIGHT}
        for name, body in bodies.items():
            body.add_freejoint(name=name)
        _add_bin(bodies["bin"])
        _add_paper(spec, bodies["rubbish"])
        for name, colour in ("apple0", [0.75, 0.1, 0.08, 1]), ("apple1", [0.5, 0.68, 0.12, 1]):
            rolling = {"condim": 6, "friction": [1, 0.01, 0.003], "priority": 1}
            bodies[name].add_geom(size=[_APPLE_RADIUS, 0, 0], rgba=colour, mass=0.08, **rolling)

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        # The bin and the rubbish are drawn as a pair, so that the apples do not bias where they fall.
        places: dict[str, np.ndarray] = {}
        for group in ["bin", "rubbish"], ["apple0", "apple1"]:
            while not _is_clear(drawn := places | {name: random.uniform(*AREA) for name in group}):
                pass
            places = drawn
        for name, place in places.items():
            half_yaw = random.uniform(0, np.pi)
            data.joint(name).qpos = [*place, _RESTING_HEIGHT[name], np.cos(half_yaw), 0, 0, np.sin(half_yaw)]

    def disturb(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        places = {name: data.joint(name).qpos[:2].copy() for name in _RESTING_HEIGHT}
        for heading in random.permutation(np.linspace(0, 2 * np.pi, 72, endpoint=False)):
            moved = places["rubbish"] + 0.1 * np.array([np.cos(heading), np.sin(heading)])
            if np.array_equal(moved, np.clip(moved, *AREA)) and _is_clear(places | {"rubbish": moved}):
                data.joint("rubbish").qpos[:2] = moved
                return

    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        def at(name: str, height: float, closed: bool) -> Waypoint:
            x, y, _ = data.body(name).xipos
            return Waypoint(pointing_down(np.array([x, y, height]), np.arctan2(y, x)), closed)

        clear = BIN_HEIGHT + 0.06
        return [
            at("rubbish", clear - 0.02, closed=False),
            at("rubbish", 0.018, closed=True),
            at("rubbish", clear, closed=True),
            at("bin", clear, closed=False),
        ]

    def bounds(self, data: mujoco.MjData) -> dict[str, np.ndarray]:
        angles = np.linspace(0, 2 * np.pi, _STAVES)
        ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) * MOUTH / 2
        ball = RUBBISH_RADIUS * np.array(list(itertools.product([-0.6, 0.6], repeat=3)))
        return {
            "rubbish": data.body("rubbish").xipos + ball,
            "bin": data.body("bin").xpos + np.vstack([ring, ring + np.array([0, 0, BIN_HEIGHT])]),
        }

    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        rubbish, bin_ = data.body("rubbish"), data.body("bin")
        base_from_bin = bin_.xmat.reshape(3, 3)
        x, y, z = base_from_bin.T @ (rubbish.xipos - bin_.xpos)
        inside = np.hypot(x, y) < MOUTH / 2 and 0 < z < BIN_HEIGHT - RUBBISH_RADIUS and base_from_bin[2, 2] > 0.95
        pairs = model.geom_bodyid[data.contact.geom]
        touching = set(pairs[(pairs == rubbish.id).any(axis=1)].ravel())
        resting = np.linalg.norm(data.joint("rubbish").qvel[:3]) < 0.01
        return bool(inside and resting and touching == {rubbish.id, bin_.id})


def _is_clear(places: dict[str, np.ndarray]) -> bool:
    return all(
        np.linalg.norm(places[a] - places[b]) >= _CLEARANCE[a.rstrip("01"), b.rstrip("01")]
        for a, b in itertools.combinations(sorted(places), 2)
    )


def _add_bin(body: mujoco.MjsBody) -> None:
    colour, radius = [0.16, 0.3, 0.5, 1], MOUTH / 2 - _WALL / 2
    body.add_geom(type=_GEOM.mjGEOM_CYLINDER, size=[radius, 0.005, 0], pos=[0, 0, 0.005], rgba=colour, mass=0.3)
    for angle in np.linspace(0, 2 * np.pi, _STAVES, endpoint=False):
        body.add_geom(
            type=_GEOM.mjGEOM_BOX,
            size=[_WALL / 2, MOUTH / 2 * np.tan(np.pi / _STAVES), (BIN_HEIGHT - 0.002) / 2],
            pos=[radius * np.cos(angle), radius * np.sin(angle), (BIN_HEIGHT + 0.002) / 2],
            quat=[np.cos(angle / 2), 0, 0, np.sin(angle / 2)],
            rgba=colour,
            mass=0.01,
        )


def _add_paper(spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
    """An irregular solid of flat facets, the same in every run."""
    random = np.random.default_rng(3)
    corners = random.normal(size=(40, 3))
    corners *= RUBBISH_RADIUS * random.uniform(0.85, 1, (40, 1)) / np.linalg.norm(corners, axis=1, keepdims=True)
    spec.add_mesh(name="paper", uservert=corners.ravel())
    body.add_geom(
        type=_GEOM.mjGEOM_MESH,
        meshname="paper",
        rgba=[0.95, 0.94, 0.88, 1],
        mass=0.02,
        condim=6,
        friction=[1, 0.01, 0.002],
        solref=[0.005, 1],
        priority=2,
    )
