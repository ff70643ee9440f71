"""The control loop: capture, decide and command, at a fixed rate."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ocr_rt.cameras.camera import Camera
from ocr_rt.control.clock import Clock, Metronome
from ocr_rt.control.executor import Executor
from ocr_rt.control.safety import Guard
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Workspace
from ocr_rt.robots.robot import Robot

Pilot = Callable[[Observation], Waypoints | None]  # None from one that only looks


@dataclass(frozen=True, eq=False)
class Tick:
    observation: Observation
    command: Waypoint | None
    latency: float  # seconds of real time, from pixels in memory to the command


@dataclass
class Loop:
    camera: Camera
    robot: Robot | None
    clock: Clock
    rate_hz: float
    workspace: Workspace | None = None  # tightens the robot's own
    instruction: str = ""
    missed_deadlines: int = 0

    def run(self, pilot: Pilot, watch: Callable[[Tick], None], seconds: float = math.inf) -> None:
        """Runs until the pilot is done, the camera ends or the time is up. Every way out stops the arm."""
        try:
            self._run(pilot, watch, seconds)
        finally:
            if self.robot is not None:
                self.robot.stop()

    def _run(self, pilot: Pilot, watch: Callable[[Tick], None], seconds: float) -> None:
        robot, executor, metronome = self.robot, Executor(), Metronome(self.clock, self.rate_hz)
        guard = None
        if robot is not None:
            limits = robot.limits.within(self.workspace) if self.workspace else robot.limits
            guard = Guard(limits, metronome.period)
        while not executor.done and metronome.elapsed < seconds:
            if (frame := self.camera.newest()) is None:
                return
            began = time.perf_counter()
            state = robot.state() if robot else None
            observation = Observation({self.camera.name: frame}, state, self.instruction)
            answer, command = pilot(observation), None
            if robot and guard and state and answer:
                command = guard.limit(executor.step(guard.admit(answer), state, metronome.elapsed), state)
                robot.command(command)
            watch(Tick(observation, command, time.perf_counter() - began))
            self.missed_deadlines += metronome.wait()
