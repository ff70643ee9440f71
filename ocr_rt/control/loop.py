"""The control loop: capture, decide and command, at a fixed rate."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ocr_rt.cameras.camera import Camera
from ocr_rt.control.clock import Clock, Metronome
from ocr_rt.control.executor import Executor
from ocr_rt.control.safety import Guard
from ocr_rt.errors import Hold
from ocr_rt.observation import Frame, Observation
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Limits
from ocr_rt.robots.robot import Robot

Pilot = Callable[[Observation], Waypoints | None]  # None from one that only looks

STALE, LATE = 0.2, 0.5  # s after its exposure, past which a frame is not used, and its action not sent
GRACE = 0.5  # s by which a target outlives the tick that should replace it


class Finished(Exception):
    """Ends an episode, from a pilot or a watcher."""


@dataclass(frozen=True, eq=False)
class Tick:
    number: int  # dropped ticks leave gaps
    observation: Observation
    target: Waypoint | None  # the pilot's
    command: Waypoint | None  # what the limits made of it
    latency: float  # seconds of real time, from pixels in memory to the command
    age: float  # seconds on the loop's clock, from the exposure to the command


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
    missed_deadlines: int = 0
    dropped: int = 0  # stale frames and late actions

    def run(self, pilot: Pilot, watch: Callable[[Tick], None], seconds: float = math.inf) -> bool:
        """Runs until the pilot is done, which gives True, a camera ends or the time is up. Every way out stops the
        arm."""
        executor, resuming = Executor(), False
        self._ticks = 0
        while True:
            try:
                try:
                    if self.robot:
                        self.robot.start(recover=resuming)
                    self._run(pilot, watch, executor, seconds)
                    return executor.done
                except Hold as hold:
                    self._stop()
                    self.on_hold(hold)
                finally:
                    self._stop()
            except Finished:
                return False
            executor.forget_steps()
            resuming = True

    def _stop(self) -> None:
        if self.robot:
            self.robot.stop()

    def _run(self, pilot: Pilot, watch: Callable[[Tick], None], executor: Executor, seconds: float) -> None:
        metronome = Metronome(self.clock, self.rate_hz)
        guard = Guard(self.limits or self.robot.limits, metronome.period) if self.robot else None
        while not executor.done and self._ticks / self.rate_hz < seconds:
            frames = {name: frame for name, camera in self.cameras.items() if (frame := camera.newest())}
            if len(frames) < len(self.cameras):
                return
            self._tick(frames, pilot, watch, executor, guard)
            self.missed_deadlines += (missed := metronome.wait())
            self._ticks += 1 + missed

    def _tick(
        self,
        frames: dict[str, Frame],
        pilot: Pilot,
        watch: Callable[[Tick], None],
        executor: Executor,
        guard: Guard | None,
    ) -> None:
        robot, began, period = self.robot, time.perf_counter(), 1 / self.rate_hz
        exposed = min((frame.time for frame in frames.values() if frame.time is not None), default=self.clock.now())
        observation = Observation(frames, robot.state(exposed) if robot else None, self.instruction)
        if robot and self.clock.now() - exposed > STALE:
            self.dropped += 1
            return
        answer, target, command = pilot(observation), None, None
        if robot and guard and answer:
            inside, state, now = guard.inside(answer), robot.state(), self.clock.now()
            if now - exposed > LATE:
                self.dropped += 1
            else:
                target = executor.step(inside, state, now, exposed, period)
                guard.require_near(executor.ahead(answer))
                robot.command(command := guard.limit(target, state), period + GRACE)
        latency, age = time.perf_counter() - began, self.clock.now() - exposed
        watch(Tick(self._ticks, observation, target, command, latency, max(age, 0.0)))
