"""A Franka behind libfranka, with a person who sets the scene and judges."""

from collections.abc import Mapping

import numpy as np

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.control import view_check
from ocr_rt.control.loop import Finished, Loop
from ocr_rt.control.operator import ENTER, Operator
from ocr_rt.control.safety import MAX_OVERREACH
from ocr_rt.errors import CameraError, Hold, RobotError, UsageError
from ocr_rt.geometry import Pose
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.robot import DryRun, Robot
from ocr_rt.stations.station import Brief, Station
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal import say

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
        self._live = [camera for camera in cameras.values() if isinstance(camera, LiveCamera)]
        for camera in self._live:
            camera.alarm = self.robot.stop

    def begin(self, episode: int, brief: Brief) -> tuple[str, float] | None:
        first, self._moved = not self._moved, True
        if not self._dry_run:
            if first and not self._consents(brief):
                raise UsageError("The arm was not moved.")
            if not first and not self._ready(episode, brief):
                return None
        setting = self._set_scene(episode, brief)
        if first:
            self._require_views(brief)
        if not self._dry_run:
            self._go_to_start(brief, asked=self.operator.present and not (first and self._agreed))
        if not first:  # where an episode ends, the arm can hide most of the view
            self._require_views(brief)
        return setting

    def interrupted(self) -> bool:
        return bool(self.operator.pressed())

    def on_hold(self, hold: Hold) -> None:
        if not self.operator.present:
            raise hold
        if self.operator.ask(str(hold), {"r": "resume", "e": "end the episode"}) == "e":
            raise Finished

    def verdict(self) -> bool | None:
        if self._dry_run or not self.operator.present:
            return None
        return self.operator.ask("Did it succeed?", {"y": "yes", "n": "no"}) == "y"

    def _set_scene(self, episode: int, brief: Brief) -> tuple[str, float]:
        return brief.instruction, 2 * brief.habits.longest_episode if brief.habits else np.inf

    def _ready(self, episode: int, brief: Brief) -> bool:
        question = f"Set the scene for episode {episode + 1} of {brief.episodes}. {self._first_motion(brief)}"
        return self.operator.ask(question, {ENTER: "go", "q": "quit"}) == ENTER

    def _consents(self, brief: Brief) -> bool:
        limits = self.rig.limits
        say(
            f"The tool will stay within {limits.workspace}, under {limits.speed:g} m/s and {limits.turn_rate:g} rad/s, "
            f"and will push with up to {limits.force:g} N."
            + (f" The policy keeps within {brief.limits.workspace}." if brief.limits else "")
        )
        say("PEOPLE ARE NOT DETECTED. Stay out of the arm's reach, and keep the user stop in your hand.")
        say(self._first_motion(brief))
        return self._agreed or self.operator.ask("Move the arm?", {"y": "yes", "n": "no"}) == "y"

    @staticmethod
    def _first_motion(brief: Brief) -> str:
        opens = "" if brief.habits and brief.habits.starts_closed else "opens its gripper and "
        return f"The arm {opens}moves slowly to its start."

    def _require_views(self, brief: Brief) -> None:
        for spec in self.specs:
            name, stored = view_check.view_file(spec.name), brief.views or {}
            while (frame := self.cameras[spec.name].newest()) and name in stored and spec.mount == "base":
                if not (drift := view_check.drift(stored[name], frame.rgb)):
                    break
                path = cache_folder("views") / f"{fingerprint(spec.name)}.png"
                write_bytes(path, view_check.overlay(stored[name], frame.rgb))
                message = (
                    f"The view of {spec.name!r} has drifted: {drift}. {path} shows it in green, and the "
                    "demonstrations' in magenta. Move the camera until they meet."
                )
                if not self.operator.present or self.operator.ask(message, {ENTER: "look again", "q": "quit"}) == "q":
                    raise CameraError(message)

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

        def watch(_: object) -> None:
            for camera in self._live:
                camera.newest()  # raises the fault that has stopped the arm, if one has
            if self.interrupted():
                raise Hold("A key was pressed. The arm was stopped.")

        def on_hold(hold: Hold) -> None:
            if not self.operator.present or self.operator.ask(str(hold), {"r": "resume", "q": "quit"}) == "q":
                raise RobotError(str(hold))

        loop = Loop({}, self.robot, self.clock, _APPROACH_RATE, slow, on_hold=on_hold)
        for poses in [here] * (closed != state.gripper_closed), [*above, goal]:
            way = Waypoints(tuple(Waypoint(pose, closed) for pose in poses), done=True)
            if poses and not loop.run(lambda _, way=way: way, watch, _APPROACH_SECONDS):  # type: ignore[misc]
                raise RobotError(
                    "The arm did not reach its start. Check the rig's payload, and that nothing is in its way."
                )
        self.franka.guided = brief.guided
