"""The scripted demonstrator. It stands in for the roboticist, and reads the simulator's truth."""

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.sim.world import World


class Expert:
    """Drives through the task's script and comes to rest at each point, as a motion planner does."""

    def __init__(self, world: World) -> None:
        self._remaining = world.task.script(world.data)

    def __call__(self, observation: Observation) -> Waypoints:
        state, target = observation.state, self._remaining[0]
        if state is not None and len(self._remaining) > 1:
            there = state.base_from_tool.distance(target.base_from_tool) < 0.005
            gripped = state.gripper_closed == target.gripper_closed and not state.gripper_moving
            if there and gripped and np.abs(state.joint_speeds).max() < 0.08:
                self._remaining.pop(0)
        return Waypoints((self._remaining[0],), done=len(self._remaining) == 1)


def point_at_objects(world: World) -> list[str]:
    """The rough boxes that a roboticist would draw on this frame, as `teach` takes them."""
    camera = world.camera.calibration
    base_from_camera = Pose.from_vector(camera.base_from_camera)
    prompts = []
    for name, points in world.task.bounds(world.data).items():
        seen = base_from_camera.rotation.inv().apply(points - base_from_camera.position)
        pixels = seen[:, :2] / seen[:, 2:] * [camera.fx, camera.fy] + [camera.cx, camera.cy]
        pixels = np.clip(pixels, 0, [camera.width - 1, camera.height - 1])
        prompts.append(f"{name}=" + ",".join(f"{value:.0f}" for value in (*pixels.min(0), *pixels.max(0))))
    return prompts
