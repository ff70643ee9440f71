"""A real arm's episodes. It moves only straight after the operator has said that it may."""

import math
from collections.abc import Mapping

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.control.environment import Environment, RunOptions, Scene
from ocr_rt.control.loop import Finished
from ocr_rt.control.supervisor import Supervisor
from ocr_rt.environments.franka.camera_check import CameraCheck
from ocr_rt.environments.franka.going_to_start import go_to_start
from ocr_rt.errors import Hold, RobotError, UsageError
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.spec import DemonstrationStatistics
from ocr_rt.rig import Rig
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.robot import DryRun, Robot
from ocr_rt.terminal.operator import GO, Operator
from ocr_rt.terminal.output import say


class ArmEnvironment(Environment):
    """With no plan, a person demonstrates."""

    robot: Robot
    rig: Rig

    def __init__(
        self,
        cameras: Mapping[str, Camera],
        franka: Franka,
        rig: Rig,
        operator: Operator,
        options: RunOptions,
        plan: Plan | None,
    ) -> None:
        super().__init__(cameras, rig.cameras)
        self.robot = DryRun(franka) if options.dry_run else franka
        self.rig, self.operator = rig, operator
        self._franka, self._options, self._plan = franka, options, plan
        self._is_guided = plan is None and options.control == "guide"
        self._has_moved = False
        self._statistics = _statistics_on(rig, plan) if plan else None
        if plan and self._statistics:
            self.limits = rig.limits.within(self._statistics.workspace)
            self.supervisor = Supervisor(self._statistics, plan.manifest.perception.objects)
        self._camera_check = CameraCheck(cameras, rig.cameras, rig, self.robot)
        self._live_cameras = [camera for camera in cameras.values() if isinstance(camera, LiveCamera)]
        for camera in self._live_cameras:
            camera.alarm = self.robot.stop

    def begin(self, episode: int) -> Scene | None:
        if self._options.dry_run:
            self._check_cameras()
            return self._set_scene(episode)
        self.operator.alarm = self.robot.stop
        is_first, self._has_moved = not self._has_moved, True
        if is_first:
            was_asked = self._ask_before_first_motion()
        else:
            was_asked = self.operator.present
            question = f"Set the scene for episode {episode + 1} of {self._options.episodes}, and stand clear."
            if was_asked and not self._may_move(f"{question} {self._first_motion()}"):
                return None
        scene = self._set_scene(episode)
        self._franka.guided = False
        go_to_start(self.robot, self.rig, self._statistics, self._require_all_is_well, self._ask_to_go_on, was_asked)
        # Not before: where an episode ends, the arm can hide most of the view.
        if not is_first and self._check_cameras() and not self._may_move("Stand clear. The policy takes over."):
            return None
        if self._is_guided and not self._has_taken_hold():
            return None
        self._franka.guided = self._is_guided
        return scene

    def is_interrupted(self) -> bool:
        return bool(self.operator.pressed())

    def on_hold(self, hold: Hold) -> None:
        if not self.operator.present:
            raise hold
        if self.operator.ask(str(hold), {GO: "go on", "e": "end the episode"}) == "e":
            raise Finished

    def verdict(self) -> bool | None:
        if self._options.dry_run or not self.operator.present:
            return None
        return self.operator.ask("Did it succeed?", {"y": "yes", "n": "no"}) == "y"

    def _set_scene(self, episode: int) -> Scene:
        return Scene(self._options.instruction, 2 * self._statistics.longest_episode if self._statistics else math.inf)

    def _ask_before_first_motion(self) -> bool:
        """Returns whether the operator was asked. --yes does not hold for one who has been sent to a camera."""
        must_ask = self._check_cameras() or not self._options.yes
        limits = self.rig.limits
        say(
            f"The tool will stay within {limits.workspace}, under {limits.speed:g} m/s and {limits.turn_rate:g} rad/s. "
            f"It will push with up to {limits.force:g} N, and grip with {self.rig.grip_force:g} N."
        )
        if self.limits:
            say(f"The policy keeps within {self.limits.workspace}.")
        until = " until you are asked to take hold of it" if self._is_guided else ""
        say(f"PEOPLE ARE NOT DETECTED. Stay out of the arm's reach{until}, and keep the user stop in your hand.")
        say(self._first_motion())
        if must_ask and not self._may_move("Move the arm?"):
            raise UsageError("The arm was not moved.")
        return must_ask

    def _first_motion(self) -> str:
        if self._statistics and self._statistics.starts_closed:
            return "The arm moves slowly to its start."
        return "The gripper opens, after homing if it needs to, and the arm moves slowly to its start."

    def _may_move(self, question: str) -> bool:
        return self.operator.ask(question, {GO: "go", "q": "quit"}) == GO

    def _has_taken_hold(self) -> bool:
        question = "The arm has stopped. Take hold of it: it gives way as soon as you say so."
        return self.operator.ask(question, {"h": "holding it", "q": "quit"}) == "h"

    def _check_cameras(self) -> bool:
        """Returns whether the operator was sent to one."""
        if self._plan is None:
            return False
        reads_points = self._plan.manifest.require_policy().inputs == "points"
        return self._camera_check.require(self.operator, self._plan.files, by_table=reads_points)

    def _require_all_is_well(self) -> None:
        for camera in self._live_cameras:
            camera.newest()  # raises the fault that has stopped the arm, if one has
        if self.is_interrupted():
            raise Hold("A key was pressed. The arm was stopped.")

    def _ask_to_go_on(self, hold: Hold) -> None:
        if not self.operator.present or self.operator.ask(str(hold), {GO: "go on", "q": "quit"}) == "q":
            raise RobotError(str(hold))


def _statistics_on(rig: Rig, plan: Plan) -> DemonstrationStatistics | None:
    """An arm that is held to a lower speed than it was demonstrated at takes longer, and hides things for longer."""
    statistics, demonstrated = plan.manifest.require_policy().habits, plan.manifest.rig
    if statistics is None or demonstrated is None:
        return statistics
    slower = max(1.0, demonstrated.limits.speed / rig.limits.speed)
    unseen = tuple(slower * seconds for seconds in statistics.longest_unseen)
    return statistics.model_copy(
        update={"longest_episode": slower * statistics.longest_episode, "longest_unseen": unseen}
    )
