"""The simulated arm, in the form that franky-sim's protocol server drives."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.rig import FRANKA_HAND
from ocr_rt.sim.world import World  # before franky_sim, which imports MuJoCo

import mujoco  # isort: skip
from franky_sim.franka_robot_state import FrankaRobotState  # isort: skip

_ARM = slice(0, 7)
_GRIP_STIFFNESS = 10_000.0  # N/m
_FINGER_DAMPING = 100.0  # Ns/m; or fingers that lose their hold would snap through each other
_HAND = {"m_ee": 0.73, "F_x_Cee": (-0.01, 0.0, 0.03), "F_x_Ctotal": (-0.01, 0.0, 0.03)}


class _State(FrankaRobotState):
    def replace(self, **changes: Any) -> "_State":
        """This is called twice a millisecond, and `dataclasses.replace` would go through all of the fields."""
        state = copy(self)
        state.__dict__.update(changes)
        return state


class ServedArm:
    """It follows torques, and otherwise holds still: ocr-rt sends no other kind of command. franky-sim's own robot
    does more, and takes most of a core for it."""

    has_gripper = True

    def __init__(self, world: World) -> None:
        self._world, self._model, self._data = world, world.model, world.data
        self._servos = world.model.actuator_gainprm[_ARM].copy(), world.model.actuator_biasprm[_ARM].copy()
        world.model.dof_damping[7:9] += _FINGER_DAMPING
        self._torques: Sequence[float] | None = None
        self._load = 0.0  # kg that the controller has been told of, and bears
        self._site, self._matrix = world.model.site("tool").id, np.eye(4)
        self._hand = world.model.body("hand").id
        tool = tuple(Pose.from_vector(FRANKA_HAND).matrix.T.ravel())
        identity = tuple(np.eye(4).ravel())
        self._rest = _State(
            F_T_EE=tool, F_T_NE=tool, NE_T_EE=identity, EE_T_K=identity, control_command_success_rate=1.0, **_HAND
        )

    @property
    def state(self) -> FrankaRobotState:
        data, matrix = self._data, self._matrix
        matrix[:3, :3], matrix[:3, 3] = data.site_xmat[self._site].reshape(3, 3), data.site_xpos[self._site]
        joints, pose, torques = data.qpos[_ARM].tolist(), matrix.T.ravel().tolist(), self._torques or [0.0] * 7
        poses = {"O_T_EE": pose, "O_T_EE_d": pose, "O_T_EE_c": pose}
        return self._rest.replace(q=joints, q_d=joints, dq=data.qvel[_ARM].tolist(), tau_J_d=torques, **poses)

    inner_state = state

    @property
    def hand_width(self) -> float:
        return sum(self._data.qpos[7:9].tolist())

    def set_hand_goal(self, width: float, max_velocity: float, max_force: float) -> None:
        """Each finger presses with that force, on anything over a centimetre or so."""
        hand = self._model.actuator("hand")
        hand.gainprm[0], hand.biasprm[1] = _GRIP_STIFFNESS, -_GRIP_STIFFNESS
        hand.forcerange = -2 * max_force, 2 * max_force
        self._world.robot.finger_goal = width / 2

    def torque_control(self, torques: np.ndarray, has_new_command: bool = True) -> None:
        if self._torques is None:
            self._model.actuator_gainprm[_ARM] = self._model.actuator_biasprm[_ARM] = 0
        self._data.qfrc_applied[_ARM] = torques + self._load_torques() if self._load else torques
        self._torques = torques.tolist()

    def joint_position_control(self, joints: np.ndarray, has_new_command: bool = True) -> None:
        if self._torques is not None:
            self._model.actuator_gainprm[_ARM], self._model.actuator_biasprm[_ARM] = self._servos
            self._data.ctrl[_ARM], self._data.qfrc_applied[_ARM], self._torques = self._data.qpos[_ARM], 0, None

    def set_load(self, mass: float, *_: object) -> None:
        self._load = mass

    def external_torques(self) -> np.ndarray:
        """(7), in Nm: what the controller's model does not explain. That is contacts, a push, and a wrong load."""
        data = self._data
        friction = data.efc_force[data.ne :][_ARM]
        torques = data.qfrc_constraint[_ARM] - friction
        push = data.xfrc_applied[self._hand]
        if self._load or push.any():
            torques += self._jacobian().T @ push + self._load_torques()
        return torques

    def wrench_of(self, torques: np.ndarray) -> np.ndarray:
        """(6), in N and Nm at the tool, along the base's axes."""
        jacobian = self._jacobian()
        return np.linalg.solve(jacobian @ jacobian.T, jacobian @ torques)

    def _load_torques(self) -> np.ndarray:
        return self._jacobian()[2] * self._load * -self._model.opt.gravity[2]

    def _jacobian(self) -> np.ndarray:
        jacobian = np.zeros((6, self._model.nv))
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._site)
        return jacobian[:, _ARM]

    def _set_server(self, _: object) -> None:
        """The servers introduce themselves."""

    _set_gripper_server = _set_server
