"""Taking an arm slowly to where an episode begins."""

from collections.abc import Callable

import numpy as np

from ocr_rt.control.clock import WallClock
from ocr_rt.control.loop import Loop
from ocr_rt.errors import Hold, RobotError
from ocr_rt.geometry import Pose
from ocr_rt.policy.guards import MAX_OVERREACH
from ocr_rt.policy.spec import DemonstrationStatistics
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Rig
from ocr_rt.robots.robot import Robot

_SPEED, _TURN_RATE = 0.1, 0.4  # m/s and rad/s
_RATE_HZ, _SECONDS = 20.0, 60.0


def go_to_start(
    robot: Robot,
    rig: Rig,
    statistics: DemonstrationStatistics | None,
    before_each_command: Callable[[], None],
    on_hold: Callable[[Hold], None],
    recover: bool,
) -> None:
    """Up first and then across, so that it sweeps nothing off the table. Only the operator's word may `recover` it
    from an earlier reflex."""
    robot.start(recover)
    state = robot.state()
    robot.stop()
    limits, here = rig.limits, state.base_from_tool
    outside = here.distance(limits.workspace.nearest(here))
    if outside > MAX_OVERREACH:
        raise RobotError(f"The tool is {outside:.2f} m outside the rig's workspace. Guide it inside by hand.")
    start = statistics.start if statistics and statistics.start else rig.home
    goal = limits.workspace.nearest(Pose.from_vector(start)) if start else here
    height = max(here.position[2], goal.position[2])
    stays_closed = state.gripper_closed and bool(statistics and statistics.starts_closed)
    slow = limits.model_copy(
        update={"speed": min(limits.speed, _SPEED), "turn_rate": min(limits.turn_rate, _TURN_RATE)}
    )

    def move_through(*poses: Pose) -> None:
        def policy(_: object) -> Waypoints:
            before_each_command()
            return Waypoints(tuple(Waypoint(pose, stays_closed) for pose in poses), done=True)

        if not Loop({}, robot, WallClock(), _RATE_HZ, slow, on_hold=on_hold).run(policy, lambda tick: None, _SECONDS):
            raise RobotError("The arm did not reach its start. Check that nothing is in its way.")

    if state.gripper_closed and not stays_closed:
        move_through(here)
    move_through(_at_height(here, height), _at_height(goal, height), goal)


def _at_height(pose: Pose, height: float) -> Pose:
    return Pose(np.append(pose.position[:2], height), pose.quaternion)
