"""The control loop: capture, decide and command, at a fixed rate."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ocr_rt.cameras.camera import Camera
from ocr_rt.control.clock import Clock, Metronome, WallClock
from ocr_rt.errors import Hold
from ocr_rt.observation import Frame, Observation
from ocr_rt.policy.guards import Guard, ToolGuard
from ocr_rt.policy.inference import Inference, Policy
from ocr_rt.policy.player import Player
from ocr_rt.rig import Limits
from ocr_rt.robots.robot import Robot

STALE, LATE = 0.2, 0.5  # s after its exposure, past which a frame is not used, and its prediction not followed
GRACE = 0.5  # s by which a target outlives the tick that should replace it


class Finished(Exception):
    """Ends an episode, from a policy or a watcher."""


@dataclass(frozen=True, eq=False)
class Tick:
    number: int  # dropped ticks leave gaps
    observation: Observation
    target: Any  # the executor's: a Waypoint, a robot's own vector, or None
    command: Any  # what the limits made of it
    latency: float  # seconds of real time, from pixels in memory to the command
    age: float  # seconds on the loop's clock, from the exposure to the command
    is_fresh: bool = True  # False if it played on while the policy was at work; its times are then of its own frame


def _give_up(hold: Hold) -> None:
    raise hold


@dataclass
class Loop:
    cameras: Mapping[str, Camera]
    robot: Robot | None
    clock: Clock
    rate_hz: float
    limits: Limits | None = None  # tighter than the robot's own
    instruction: str = ""
    on_hold: Callable[[Hold], None] = _give_up  # returns only if the operator resumes
    is_interrupted: Callable[[], bool] = lambda: False  # is asked before each command
    missed_deadlines: int = 0
    dropped: int = 0  # stale frames and late actions

    def run(
        self, policy: Policy, watch: Callable[[Tick], None], seconds: float = math.inf, player: Player | None = None
    ) -> bool:
        """Runs until the policy is done, which gives True, a camera ends or the time is up. Every way out stops the
        robot.

        The `player` holds the executor and the limits. By default they are those for a tool's waypoints.
        """
        period = 1 / self.rate_hz
        self._player = player or Player(self._usual_guard(period), period)
        self._inference = Inference(policy, period, overlaps=isinstance(self.clock, WallClock))
        self._ticks, is_resuming = 0, False
        try:
            while True:
                try:
                    self._move(watch, seconds, is_resuming)
                    return self._player.done
                except Hold as hold:
                    self.on_hold(hold)
                self._player.resume()
                is_resuming = True
        except Finished:
            return False

    def _usual_guard(self, period: float) -> Guard[Any]:
        return ToolGuard(self.limits or self.robot.limits, period) if self.robot else Guard()

    def _move(self, watch: Callable[[Tick], None], seconds: float, is_resuming: bool) -> None:
        try:
            if self.robot:
                self.robot.start(recover=is_resuming)
            metronome = Metronome(self.clock, self.rate_hz)
            while not self._player.done and self._ticks / self.rate_hz < seconds:
                frames = {name: frame for name, camera in self.cameras.items() if (frame := camera.newest())}
                if len(frames) < len(self.cameras):
                    return
                if tick := self._tick(frames):
                    watch(tick)
                missed = metronome.wait()
                self.missed_deadlines += missed
                self._ticks += 1 + missed
        finally:
            if self.robot:
                self.robot.stop()
            self._inference.discard()

    def _tick(self, frames: dict[str, Frame]) -> Tick | None:
        robot, player, began = self.robot, self._player, time.perf_counter()
        exposed = min((frame.time for frame in frames.values() if frame.time is not None), default=self.clock.now())
        observation = Observation(frames, robot.state(exposed) if robot else None, self.instruction)
        if robot and self.clock.now() - exposed > STALE:
            self.dropped += 1
            return None

        can_command = player.can_go_on(self.clock.now())
        inferred = self._inference.poll(observation, exposed, can_command)
        if self.is_interrupted():
            raise Finished
        now = self.clock.now()
        if inferred:
            began, exposed = inferred.began, inferred.observed_at
        if robot and inferred and inferred.prediction:
            if now - exposed > LATE:
                self.dropped += 1
            else:
                player.accept(inferred.prediction, exposed, now)
                can_command = True

        target = command = None
        if robot and can_command:
            target, command = player.next_command(robot.state(), now)
            robot.command(command, 1 / self.rate_hz + GRACE)
        latency, age = time.perf_counter() - began, self.clock.now() - exposed
        return Tick(self._ticks, observation, target, command, latency, age, is_fresh=inferred is not None)
