"""A scripted demonstrator that never pauses. It reads the simulator's truth."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.sim.world import World

_SPEED = 0.09, 0.12  # m/s, in the mean, for the slowest and the quickest demonstration
_SWING = 0.04  # m to either side, at most, by which it bends a way across the table
_SWEEP, _SWEEP_SECONDS = 0.008, 0.5  # m either side of a point at which the fingers move, and the time to pass it
_ACROSS = 0.1  # m: the shortest way that is bent
_ROUNDING = np.linspace(-0.35, 0.35, 15)  # s either side, over which the path is averaged
_STEPS = 8  # in a chunk


class FluentExpert:
    """Rounds every corner of the task's script, and moves its fingers on the way."""

    def __init__(self, world: World, period: float, random: np.random.Generator) -> None:
        self._world, self._period, self._began = world, period, world.now()
        speed, start = random.uniform(*_SPEED), world.robot.state().base_from_tool
        times, poses, self._switches = [0.0], [start], list[float]()

        def go(position: np.ndarray, like: Pose, seconds: float | None = None) -> None:
            pose = Pose(position, like.quaternion)
            times.append(times[-1] + (seconds or max(period, poses[-1].distance(pose) / speed)))
            poses.append(pose)

        for point in world.task.script(world.data):
            goal, here = point.base_from_tool, poses[-1].position
            way = (goal.position - here) * [1, 1, 0]
            if np.linalg.norm(way) > _ACROSS:
                aside = random.uniform(-_SWING, _SWING) * np.cross(way, [0, 0, 1]) / np.linalg.norm(way)
                go((here + goal.position) / 2 + aside, poses[-1].blend(goal, 0.5))
            if point.gripper_closed == bool(len(self._switches) % 2):
                go(goal.position, goal)
                continue
            sweep = _SWEEP * goal.rotation.apply([1, 0, 0])  # along the fingers' faces
            go(goal.position - sweep, goal)
            self._switches.append(times[-1])
            go(goal.position + sweep, goal, _SWEEP_SECONDS)

        self._end = times[-1]
        self._position = make_interp_spline(times, [pose.position for pose in poses], k=1)
        self._rotation = Slerp(times, Rotation.from_quat([pose.quaternion for pose in poses]))

    def __call__(self, observation: Observation) -> Waypoints:
        due = self._world.now() - self._began + self._period * np.arange(1, _STEPS + 1)
        return Waypoints(tuple(map(self._at, np.minimum(due, self._end))), bool(due[-1] >= self._end), self._period)

    def _at(self, time: float) -> Waypoint:
        is_closed = bool(np.searchsorted(self._switches, time) % 2)
        position = self._position(np.clip(time + _ROUNDING, 0, self._end)).mean(axis=0)
        return Waypoint(Pose(position, self._rotation(time).as_quat()), is_closed)
