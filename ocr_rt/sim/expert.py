"""The scripted demonstrator. It stands in for the roboticist, and reads the simulator's truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.control.loop import Loop, Tick
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.sim.fluent_expert import FluentExpert
from ocr_rt.sim.world import World

LAG = 0.1  # s, of a clumsy demonstration's camera
_PAUSES, _OVERSHOOTS, _REGRASPS = 0.5, 0.6, 0.3  # the shares of moves, moves and grasps
_PAUSE_SECONDS, _OVERSHOOT, _MISS = (0.2, 1.0), (0.01, 0.04), 0.012
_UNSTEADY, _UNSTEADY_GRIP = 0.012, 0.003  # m: how far off a point that it passes is, and one that it grips at


class Expert:
    """Drives through a script and comes to rest at each point, as a motion planner does."""

    def __init__(self, world: World, script: Sequence[tuple[Waypoint, float]] | None = None) -> None:
        """`script` has the seconds to wait at each point. By default it is the task's, with no waiting."""
        self._remaining = list(script or [(point, 0.0) for point in world.task.script(world.data)])
        self._world, self._arrived = world, np.inf

    def __call__(self, observation: Observation) -> Waypoints:
        state, (target, wait), now = observation.state, self._remaining[0], self._world.now()
        if state is not None and len(self._remaining) > 1:
            there = state.base_from_tool.distance(target.base_from_tool) < 0.005
            gripped = state.gripper_closed == target.gripper_closed and not state.gripper_moving
            if there and gripped and np.abs(state.joint_speeds).max() < 0.08:
                self._arrived = min(self._arrived, now)
            if now >= self._arrived + wait:
                self._remaining, self._arrived = self._remaining[1:], np.inf
        return Waypoints((self._remaining[0][0],), done=len(self._remaining) == 1)


def clumsy_script(world: World, random: np.random.Generator) -> list[tuple[Waypoint, float]]:
    """The task's script as a person would follow it: unsteady, with pauses on the way, overshoots and regrasps."""

    def at(point: Waypoint, position: np.ndarray, closed: bool) -> Waypoint:
        return Waypoint(Pose(position, point.base_from_tool.quaternion), closed)

    script, here, closed = [], world.robot.state().base_from_tool.position, False
    for point in world.task.script(world.data):
        grips = point.gripper_closed != closed
        goal = point.base_from_tool.position + random.normal(0, _UNSTEADY_GRIP if grips else _UNSTEADY, 3) * [1, 1, 0.5]
        way = goal - here
        if random.random() < _PAUSES:
            script.append((at(point, here + random.uniform(0.3, 0.7) * way, closed), random.uniform(*_PAUSE_SECONDS)))
        if way[2] > -np.hypot(*way[:2]) * 2 and random.random() < _OVERSHOOTS:  # not into the table
            level = way * [1, 1, way[2] > 0]
            script.append((at(point, goal + random.uniform(*_OVERSHOOT) * level / np.linalg.norm(level), closed), 0.0))
        if grips and point.gripper_closed and random.random() < _REGRASPS:
            high = goal + np.array([0, 0, _MISS])
            script += [(at(point, high, True), 0.2), (at(point, high, False), 0.1)]
        script.append((at(point, goal, point.gripper_closed), random.uniform(0, 0.3)))
        here, closed = goal, point.gripper_closed
    return script


def demonstrate(
    world: World,
    seed: int,
    layout: int,
    instruction: str,
    rate_hz: float,
    clumsy: bool,
    watch: Callable[[Tick], None] | None = None,
    fluent: bool = False,
) -> list[Tick]:
    """The ticks of a success; none for a failure."""
    world.reset(DEMONSTRATION, seed, layout, instruction=instruction)
    random, ticks = np.random.default_rng([seed, layout]), list[Tick]()
    script = clumsy_script(world, random) if clumsy else None
    expert = FluentExpert(world, 1 / rate_hz, random) if fluent else Expert(world, script)

    def keep(tick: Tick) -> None:
        ticks.append(tick)
        if watch:
            watch(tick)

    Loop(world.cameras, world.robot, world, rate_hz, instruction=world.task.instruction).run(
        expert, keep, world.task.time_limit
    )
    if not world.score():
        return []
    seen = [ticks[max(0, index - clumsy * round(LAG * rate_hz))].observation.frames for index in range(len(ticks))]
    return [
        replace(t, observation=replace(t.observation, frames=frames)) for t, frames in zip(ticks, seen, strict=True)
    ]


def point_at_objects(world: World, view: str = "front") -> list[str]:
    """The rough boxes that a roboticist would draw on this frame, as `teach` takes them."""
    camera = world.cameras[view].spec
    assert camera.intrinsics and camera.mount_from_camera
    lens, base_from_camera, prompts = camera.intrinsics, Pose.from_vector(camera.mount_from_camera), []
    for name, points in world.task.bounds(world.data).items():
        seen = base_from_camera.rotation.inv().apply(points - base_from_camera.position)
        pixels = seen[:, :2] / seen[:, 2:] * [lens.fx, lens.fy] + [lens.cx, lens.cy]
        pixels = np.clip(pixels, 0, [camera.width - 1, camera.height - 1])
        prompts.append(f"{name}=" + ",".join(f"{value:.0f}" for value in (*pixels.min(0), *pixels.max(0))))
    return prompts
