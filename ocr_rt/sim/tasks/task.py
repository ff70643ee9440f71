"""What every simulated task does: it scatters things on the table, and knows how to solve and to score itself."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.sim.camera import Views
from ocr_rt.sim.franka import pointing_down

Places = dict[str, np.ndarray]
_DRAWS = 2000  # for one group, before the layout starts again


@dataclass(frozen=True)
class Prop:
    """The upright cylinder that holds a thing."""

    radius: float
    height: float
    origin: float = 0.0  # how far above the table its body's origin rests


class Task(ABC):
    """Knows the simulator's truth, which serves the scripted expert and scoring, and never a policy."""

    instructions: Sequence[str]
    props: Mapping[str, Prop]
    objects: Sequence[str]  # the props that matter
    area = np.array([[0.35, -0.22], [0.65, 0.22]])  # where their centres fall: x and y, low and high
    views: Views = {  # noqa: RUF012
        "front": ((1.08, 0.0, 0.55), (0.48, 0.0, 0.07)),
        "side": ((0.55, -0.75, 0.55), (0.48, 0.0, 0.07)),
        "overhead": ((0.51, 0.0, 1.1), (0.5, 0.0, 0.0)),
    }
    time_limit = 20.0  # s

    def __init__(self) -> None:
        self.instruction = self.instructions[0]  # of the current episode

    @property
    def target(self) -> str:
        """The prop that the arm reaches for."""
        return self.objects[0]

    def furnish(self, spec: mujoco.MjSpec) -> None:
        bodies = {name: spec.worldbody.add_body(name=name) for name in self.props}
        for name, body in bodies.items():
            body.add_freejoint(name=name)
        self._shape(spec, bodies)

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        while (places := self._scatter(random)) is None:
            pass
        for name, place in places.items():
            half_yaw = random.uniform(0, np.pi)
            data.joint(name).qpos = [*place, self.props[name].origin, np.cos(half_yaw), 0, 0, np.sin(half_yaw)]

    def disturb(self, data: mujoco.MjData, random: np.random.Generator) -> bool:
        """Moves the target by 10 cm, if there is room."""
        places = {name: data.joint(name).qpos[:2].copy() for name in self.props}
        for heading in random.permutation(np.linspace(0, 2 * np.pi, 72, endpoint=False)):
            moved = places[self.target] + 0.1 * np.array([np.cos(heading), np.sin(heading)])
            if np.array_equal(moved, np.clip(moved, *self.area)) and self._fits({self.target: moved}, places):
                data.joint(self.target).qpos[:2] = moved
                return True
        return False

    def bounds(self, data: mujoco.MjData) -> dict[str, np.ndarray]:
        """For each object that matters, points (N, 3) around it in the base's frame."""
        angles, result = np.linspace(0, 2 * np.pi, 16), {}
        for name in self.objects:
            prop, (x, y, _) = self.props[name], data.body(name).xpos
            ring = np.column_stack([x + prop.radius * np.cos(angles), y + prop.radius * np.sin(angles)])
            result[name] = np.vstack([np.insert(ring, 2, height, axis=1) for height in (0, prop.height)])
        return result

    @abstractmethod
    def script(self, data: mujoco.MjData) -> list[Waypoint]:
        """How an expert solves this layout."""

    @abstractmethod
    def succeeded(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool: ...

    @abstractmethod
    def _shape(self, spec: mujoco.MjSpec, bodies: Mapping[str, mujoco.MjsBody]) -> None: ...

    @abstractmethod
    def _clearance(self, one: str, other: str) -> float:
        """Between the centres of two props, named in alphabetical order."""

    def _groups(self) -> Sequence[Sequence[str]]:
        """Each group is drawn at once, so that later ones do not bias where it falls."""
        return [[name] for name in self.props]

    def _scatter(self, random: np.random.Generator) -> Places | None:
        places: Places = {}
        for group in self._groups():
            draws = ({name: random.uniform(*self.area) for name in group} for _ in range(_DRAWS))
            if (drawn := next((each for each in draws if self._fits(each, places)), None)) is None:
                return None
            places |= drawn
        return places

    def _fits(self, new: Places, old: Places) -> bool:
        places = old | new
        pairs = ((a, b) for a, b in itertools.combinations(sorted(places), 2) if a in new or b in new)
        return all(np.hypot(*(places[a] - places[b])) >= self._clearance(a, b) for a, b in pairs)

    def _lies_in(self, data: mujoco.MjData, name: str, container: str, below: float) -> bool:
        """At rest in the upright container, with its centre `below` that height, and touching nothing else."""
        thing, holder = data.body(name), data.body(container)
        base_from_holder = holder.xmat.reshape(3, 3)
        x, y, z = base_from_holder.T @ (thing.xipos - holder.xpos)
        inside = np.hypot(x, y) < self.props[container].radius and 0 < z < below and base_from_holder[2, 2] > 0.95
        resting = np.linalg.norm(data.joint(name).qvel[:3]) < 0.01
        return bool(inside and resting and touching(data, name) == {container})


def touching(data: mujoco.MjData, name: str) -> set[str]:
    pairs = data.model.geom_bodyid[data.contact.geom]
    return {data.body(body).name for body in pairs[(pairs == data.body(name).id).any(axis=1)].ravel()} - {name}


def over(data: mujoco.MjData, name: str, height: float, closed: bool, yaw: float | None = None) -> Waypoint:
    """Pointing down at a prop; by default, with the wrist as the arm would hold it."""
    x, y, _ = data.body(name).xipos
    return Waypoint(pointing_down(np.array([x, y, height]), np.arctan2(y, x) if yaw is None else yaw), closed)
