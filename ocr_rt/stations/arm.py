"""A Franka behind libfranka, with a person who sets the scene and judges."""

from collections.abc import Mapping

import numpy as np

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.control.loop import Finished, Loop
from ocr_rt.control.safety import MAX_OVERREACH
from ocr_rt.errors import Hold, RobotError, UsageError
from ocr_rt.geometry import Pose
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.robot import DryRun, Robot
from ocr_rt.stations.camera_check import CameraCheck
from ocr_rt.stations.station import Brief, Station
from ocr_rt.terminal.operator import GO, Operator
from ocr_rt.terminal.output import say

SLOW_SPEED, _SLOW_TURN = 0.1, 0.4  # m/s and rad/s, on the way to the start
_APPROACH_RATE, _APPROACH_SECONDS = 20.0, 60.0


class ArmStation(Station):
    supervised = True
    robot: Robot
    rig: Rig

    def __init__(
        self,
        cameras: Mapping[str, Camera],
        specs: tuple[CameraSpec, ...],
        franka: Franka,
        rig: Rig,
        operator: Operator,
        dry_run: bool,
        agreed: bool,
    ) -> None:
        """`agreed` skips the question before the first motion."""
        super().__init__(cameras, specs)
        self.franka, self.robot, self.rig = franka, DryRun(franka) if dry_run else franka, rig
        self.operator, self._dry_run, self._agreed, self._moved = operator, dry_run, agreed, False
        self._camera_check = CameraCheck(cameras, specs, rig, self.robot)
        self._live = [camera for camera in cameras.values() if isinstance(camera, LiveCamera)]
        for camera in self._live:
            camera.alarm = self.robot.stop

    def begin(self, episode: int, brief: Brief) -> tuple[str, float] | None:
        """The arm moves only straight after the operator has said that it may."""
        if self._dry_run:
            self._check_cameras(brief)
            return self._set_scene(episode, brief)
        self.operator.alarm = self.robot.stop
        is_first, self._moved = not self._moved, True
        if is_first:
            was_sent_to_camera = self._check_cameras(brief)
            must_ask = was_sent_to_camera or not self._agreed
            self._state_limits(brief)
            if must_ask and not self._may_move("Move the arm?"):
                raise UsageError("The arm was not moved.")
        else:
            must_ask = self.operator.present
            question = f"Set the scene for episode {episode + 1} of {brief.episodes}, and stand clear."
            if must_ask and not self._may_move(f"{question} {self._first_motion(brief)}"):
                return None
        setting = self._set_scene(episode, brief)
        self._go_to_start(brief, asked=must_ask)
        # Not before: where an episode ends, the arm can hide most of the view.
        if not is_first and self._check_cameras(brief) and not self._may_move("Stand clear. The policy takes over."):
            return None
        if brief.guided and not self._has_taken_hold():
            return None
        self.franka.guided = brief.guided
        return setting

    def interrupted(self) -> bool:
        return bool(self.operator.pressed())

    def on_hold(self, hold: Hold) -> None:
        if not self.operator.present:
            raise hold
        if self.operator.ask(str(hold), {GO: "go on", "e": "end the episode"}) == "e":
            raise Finished

    def verdict(self) -> bool | None:
        if self._dry_run or not self.operator.present:
            return None
        return self.operator.ask("Did it succeed?", {"y": "yes", "n": "no"}) == "y"

    def _set_scene(self, episode: int, brief: Brief) -> tuple[str, float]:
        return brief.instruction, 2 * brief.habits.longest_episode if brief.habits else np.inf

    def _may_move(self, question: str) -> bool:
        return self.operator.ask(question, {GO: "go", "q": "quit"}) == GO

    def _has_taken_hold(self) -> bool:
        question = "The arm has stopped. Take hold of it: it gives way as soon as you say so."
        return self.operator.ask(question, {"h": "holding it", "q": "quit"}) == "h"

    def _state_limits(self, brief: Brief) -> None:
        limits = self.rig.limits
        say(
            f"The tool will stay within {limits.workspace}, under {limits.speed:g} m/s and {limits.turn_rate:g} rad/s. "
            f"It will push with up to {limits.force:g} N, and grip with {self.rig.grip_force:g} N."
        )
        if brief.limits:
            say(f"The policy keeps within {brief.limits.workspace}.")
        until = " until you are asked to take hold of it" if brief.guided else ""
        say(f"PEOPLE ARE NOT DETECTED. Stay out of the arm's reach{until}, and keep the user stop in your hand.")
        say(self._first_motion(brief))

    @staticmethod
    def _first_motion(brief: Brief) -> str:
        if brief.habits and brief.habits.starts_closed:
            return "The arm moves slowly to its start."
        return "The gripper opens, after homing if it needs to, and the arm moves slowly to its start."

    def _check_cameras(self, brief: Brief) -> bool:
        return self._camera_check.require(self.operator, brief.views or {}, brief.reads_points)

    def _go_to_start(self, brief: Brief, asked: bool) -> None:
        """Up first and then across, so that it sweeps nothing off the table. If the operator was `asked`, their answer
        also clears an earlier reflex."""
        limits, habits = self.rig.limits, brief.habits
        self.franka.guided = False
        self.robot.start(recover=asked)
        state = self.robot.state()
        self.robot.stop()
        here, start = state.base_from_tool, habits.start if habits else self.rig.home
        if (outside := here.distance(limits.workspace.nearest(here))) > MAX_OVERREACH:
            raise RobotError(f"The tool is {outside:.2f} m outside the rig's workspace. Guide it inside by hand.")
        goal = limits.workspace.nearest(Pose.from_vector(start)) if start else here
        above = (
            Pose(np.append(p.position[:2], max(here.position[2], goal.position[2])), p.quaternion) for p in (here, goal)
        )
        closed = state.gripper_closed and bool(habits and habits.starts_closed)
        slow = limits.model_copy(
            update={"speed": min(limits.speed, SLOW_SPEED), "turn_rate": min(limits.turn_rate, _SLOW_TURN)}
        )

        def on_hold(hold: Hold) -> None:
            if not self.operator.present or self.operator.ask(str(hold), {GO: "go on", "q": "quit"}) == "q":
                raise RobotError(str(hold))

        def move_through(*poses: Pose) -> None:
            def pilot(_: object) -> Waypoints:
                for camera in self._live:
                    camera.newest()  # raises the fault that has stopped the arm, if one has
                if self.interrupted():
                    raise Hold("A key was pressed. The arm was stopped.")
                return Waypoints(tuple(Waypoint(pose, closed) for pose in poses), done=True)

            loop = Loop({}, self.robot, self.clock, _APPROACH_RATE, slow, on_hold=on_hold)
            if not loop.run(pilot, lambda tick: None, _APPROACH_SECONDS):
                raise RobotError("The arm did not reach its start. Check that nothing is in its way.")

        if closed != state.gripper_closed:
            move_through(here)
        move_through(*above, goal)
