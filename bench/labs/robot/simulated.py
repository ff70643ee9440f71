"""The simulated SO-101 behind LeRobot's robot interface. Like a real one, it does not wait for its commands."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.robots import Robot, RobotConfig

from ..so101 import CAMERAS, HOME, MOTORS, So101

_FOLDED = np.array([60.0, -95, 90, 70, -60, 0])  # as it is put away, and turned aside


@RobotConfig.register_subclass("simulated_so101")
@dataclass
class SimulatedSo101Config(RobotConfig):
    layout: int = 0
    folded: bool = False  # whether it starts far from where the demonstrations did
    report: Path = Path("rollout.json")


class SimulatedSo101(Robot):
    config_class, name = SimulatedSo101Config, "so101_follower"
    action_features = dict.fromkeys(MOTORS, float)
    observation_features = action_features | CAMERAS
    is_calibrated, is_connected = True, False

    def __init__(self, config: SimulatedSo101Config) -> None:
        super().__init__(config)
        self.config = config

    def connect(self, calibrate: bool = True) -> None:
        self._arm = So101()
        self._arm.reset(self.config.layout, _FOLDED if self.config.folded else HOME)
        self._start, self._times, self._commands = self._arm.state, list[float](), list[list[float]]()
        self._has_succeeded, self.is_connected = False, True

    def get_observation(self) -> dict[str, Any]:
        self._catch_up()
        pictures = {camera: self._arm.picture(camera) for camera in CAMERAS}
        return dict(zip(MOTORS, self._arm.state.tolist(), strict=True)) | pictures

    def send_action(self, action: dict[str, float]) -> dict[str, float]:
        self._times.append(time.monotonic())
        self._commands.append([float(action[motor]) for motor in MOTORS])
        self._catch_up()
        self._arm.command(np.array(self._commands[-1]))
        return action

    def disconnect(self) -> None:
        report = {"success": self._has_succeeded, "start": self._start.tolist()}
        self.config.report.write_text(json.dumps(report | {"times": self._times, "commands": self._commands}))
        self._arm.close()
        self.is_connected = False

    def calibrate(self) -> None:
        """It has no motors to set up."""

    configure = calibrate

    def _catch_up(self) -> None:
        if self._times:
            self._arm.run_until(time.monotonic() - self._times[0])
            self._has_succeeded |= self._arm.has_succeeded
