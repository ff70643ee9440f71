"""franky-sim's server of libfranka's protocol, with the collision reflex that it lacks."""

import time
from typing import Any

import numpy as np

from ocr_rt.sim.served_arm import ServedArm  # before franky_sim, which imports MuJoCo

from franky_sim import franka_robot_protocol as messages  # isort: skip
from franky_sim.franka_robot_protocol import MoveStatus, RobotCommand, RobotMode  # isort: skip
from franky_sim.franka_robot_server import FrankaRobotServer  # isort: skip

_WAIT, _POLL = 0.05, 0.0001  # s, for a controller's answer
_ERRORS, _CARTESIAN_REFLEX = 41, 7  # libfranka's, and that one's place among them
_ABORTS = {RobotMode.kReflex: MoveStatus.kReflexAborted, RobotMode.kUserStopped: MoveStatus.kEmergencyAborted}
_NO_CONTACT = 0.5  # Nm


class _SetCollisionBehavior(messages.SetCollisionBehaviorCommand):
    def handle(self, server: "Protocol") -> None:
        server.torque_thresholds = np.array(self.upper_torque_thresholds_nominal)
        server.force_thresholds = np.array(self.upper_force_thresholds_nominal)
        super().handle(server)


class _Recover(messages.AutomaticErrorRecoveryCommand):
    def handle(self, server: "Protocol") -> None:
        if server.mode == RobotMode.kReflex:
            server.mode = None
        super().handle(server)


class Protocol(FrankaRobotServer):
    """Its time waits for the controller, which shares a busy machine with it, and not a real-time one."""

    def __init__(self, arm: ServedArm, hosts: list[str]) -> None:
        self.mode: RobotMode | None = None  # a reflex, a user stop or locked brakes
        self.torque_thresholds, self.force_thresholds = np.full(7, np.inf), np.full(6, np.inf)
        self.peak_force = 0.0  # N along any one axis, as the thresholds are
        self._answered = True
        super().__init__(arm, hosts)
        commands = self._FrankaServer__command_class_map  # it offers no other way to handle one
        commands[RobotCommand.kSetCollisionBehavior] = _SetCollisionBehavior
        commands[RobotCommand.kAutomaticErrorRecovery] = _Recover

    def detect_collision(self) -> None:
        """After each step of the physics. It filters nothing, so it trips no later than a robot would."""
        if not self.current_motion_id:
            return
        torques = self.robot.external_torques()
        if np.abs(torques).max() > _NO_CONTACT:
            wrench = self.robot.wrench_of(torques)
            self.peak_force = max(self.peak_force, float(np.abs(wrench[:3]).max()))
            if (np.abs(torques) > self.torque_thresholds).any() or (np.abs(wrench) > self.force_thresholds).any():
                self.mode = RobotMode.kReflex

    def process_commands(self) -> None:
        abort, motion = _ABORTS.get(self.mode), self.current_motion_id
        if abort and motion:
            self.stop_motion(False)
            self.reset_current_motion_id()
            self.send_state()
            messages.BaseCommand.send_response(self._tcp_socket, RobotCommand.kMove, motion, abort)
        end = time.monotonic() + _WAIT
        self._process_udp_commands()
        while self.current_motion_id and not self._answered and time.monotonic() < end:
            time.sleep(_POLL)
            self._process_udp_commands()
        super().process_commands()
        self._answered = False

    @property
    def robot_state(self) -> Any:
        mode, state = self.mode, super().robot_state
        if mode is None:
            return state
        errors = [mode == RobotMode.kReflex and index == _CARTESIAN_REFLEX for index in range(_ERRORS)]
        return state.replace(robot_mode=mode, errors=errors, reflex_reason=errors)

    def _handle_udp_command(self, command: bytes) -> None:
        self._answered = True
        super()._handle_udp_command(command)
