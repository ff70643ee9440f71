"""Another robot, in one file. This one only pretends to move: python examples/own_robot.py PLAN CAMERA"""

import sys
from contextlib import closing

import ocr_rt
from ocr_rt.cameras.devices import open_device
from ocr_rt.control.clock import WallClock
from ocr_rt.control.loop import Loop
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Limits, Workspace


class PretendArm:
    limits = Limits(workspace=Workspace(low=(0.25, -0.3, 0.0), high=(0.75, 0.3, 0.5)))

    def __init__(self) -> None:
        self._target = Waypoint(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), gripper_closed=False)

    def start(self, recover: bool = False) -> None:
        print("started")

    def state(self, at: float | None = None) -> RobotState:
        return RobotState(self._target.base_from_tool, 0.08, self._target.gripper_closed)

    def command(self, target: Waypoint, lifetime: float) -> None:
        self._target = target  # a real arm must also stop by itself, if no other follows within `lifetime`

    def stop(self) -> None:
        print("stopped at", *self._target.base_from_tool.position.round(3))


pipeline = ocr_rt.load(sys.argv[1])
(name,) = pipeline.manifest.perception.cameras
with closing(open_device(sys.argv[2], name, (640, 480), with_depth=False)[0]) as camera:
    Loop({name: camera}, PretendArm(), WallClock(), rate_hz=10).run(pipeline.act, lambda tick: None, seconds=10)
