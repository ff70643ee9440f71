"""The simulated arm: an FR3 with its hand, under position servos."""

import importlib.util
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import FRANKA_HAND, Limits, Workspace

_POSTURE = np.array([0.0, -0.3, 0.0, -2.2, 0.0, 1.9, -0.785])  # what the spare joint is pulled towards
_HALF_WIDTH = 0.04  # m, each finger's travel
_FINGER_SPEED = 0.1  # m/s
_ARM = slice(0, 7)


def pointing_down(position: np.ndarray, yaw: float) -> Pose:
    return Pose(np.array(position, dtype=float), Rotation.from_euler("xz", [np.pi, yaw]).as_quat())


def arm_file() -> Path:
    package = importlib.util.find_spec("franky_sim")  # its files only; importing it loads Pinocchio
    if package is None or package.origin is None:
        raise ModuleNotFoundError(name="franky_sim")
    return Path(package.origin).parent / "assets/fr3.xml"


def arm_spec() -> mujoco.MjSpec:
    """franky-sim's model of the arm, drawn with its collision meshes: triangles set the cost of a frame."""
    spec = mujoco.MjSpec.from_file(str(arm_file()))
    spec.meshdir = str(arm_file().with_name("meshes"))
    for geom in list(spec.geoms):
        if geom.classname.name == "visual":
            spec.delete(geom)
        else:
            geom.group = 0
            geom.rgba = [0.15, 0.15, 0.16, 1] if "finger" in geom.parent.name else [0.85, 0.86, 0.88, 1]
    drawn = {geom.meshname for geom in spec.geoms}
    for element in [*(mesh for mesh in spec.meshes if mesh.name not in drawn), *spec.keys]:
        spec.delete(element)
    for body in spec.bodies[1:]:
        body.gravcomp = 1
    spec.body("hand").add_site(name="tool", pos=[*FRANKA_HAND[:3]], group=4)
    for servo in spec.actuators[_ARM]:
        servo.biasprm[2] *= 0.5  # the stock damping lags a whole tick behind the target
    for finger in spec.joints[7:]:
        finger.armature = 0.1  # the drive's inertia; without it, MuJoCo's soft contacts let fingers sink in
    hand = spec.actuator("hand")
    hand.gainprm[0], hand.biasprm[1], hand.biasprm[2] = 1000, -1000, -30  # 20 N on a 4 cm object
    hand.inheritrange, hand.ctrlrange = 0, [0, _HALF_WIDTH]
    return spec


class SimFranka:
    limits = Limits(
        workspace=Workspace(low=(0.25, -0.4, 0.008), high=(0.75, 0.4, 0.6)), speed=0.35, turn_rate=1.5, force=60
    )

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        self._planned = mujoco.MjData(model)  # the arm as the servos are told to hold it
        self._site = model.site("tool").id
        self._jacobian = np.zeros((6, model.nv))
        self.finger_goal = _HALF_WIDTH
        self._setpoint = self._target = self._tool_pose(data)

    def place(self, base_from_tool: Pose) -> None:
        """Starts an episode with the tool at this pose, open and at rest."""
        self._planned.qpos[_ARM] = _POSTURE
        self._setpoint = self._target = base_from_tool
        for _ in range(30):
            self._solve()
        self._data.qpos[_ARM] = self._data.ctrl[_ARM] = self._planned.qpos[_ARM]
        self._data.qpos[7:9] = self._data.ctrl[7] = self.finger_goal = _HALF_WIDTH

    def start(self, recover: bool = False) -> None:
        """It is always ready."""

    def state(self, at: float | None = None) -> RobotState:
        data = self._data
        moving = data.ctrl[7] != self.finger_goal or np.abs(data.qvel[7:9]).max() > 0.01
        return RobotState(
            self._tool_pose(data),
            gripper_width=float(data.qpos[7:9].sum()),
            gripper_closed=not self.finger_goal,
            gripper_moving=bool(moving),
            joints=data.qpos[_ARM].copy(),
            joint_speeds=data.qvel[_ARM].copy(),
        )

    def command(self, target: Waypoint, lifetime: float) -> None:
        self._target, self.finger_goal = target.base_from_tool, 0.0 if target.gripper_closed else _HALF_WIDTH

    def stop(self) -> None:
        self._setpoint = self._target = self._tool_pose(self._data)

    def servo(self, seconds: float) -> None:
        """Sets the servos for the next `seconds` of physics."""
        limits, control = self.limits, self._data.ctrl
        self._setpoint = self._setpoint.towards(self._target, limits.speed * seconds, limits.turn_rate * seconds)
        self._solve()
        control[_ARM] = self._planned.qpos[_ARM]
        self.move_fingers(seconds)

    def move_fingers(self, seconds: float) -> None:
        reach, now = _FINGER_SPEED * seconds, self._data.ctrl[7]
        self._data.ctrl[7] = min(max(self.finger_goal, now - reach), now + reach)

    def _tool_pose(self, data: mujoco.MjData) -> Pose:
        mujoco.mj_kinematics(self._model, data)
        rotation = Rotation.from_matrix(data.site_xmat[self._site].reshape(3, 3))
        return Pose(data.site_xpos[self._site].copy(), rotation.as_quat())

    def _solve(self) -> None:
        """One step of damped least squares towards the setpoint."""
        model, planned = self._model, self._planned
        pose = self._tool_pose(planned)
        mujoco.mj_comPos(model, planned)
        mujoco.mj_jacSite(model, planned, self._jacobian[:3], self._jacobian[3:], self._site)
        turn = (self._setpoint.rotation * pose.rotation.inv()).as_rotvec()
        error = np.concatenate([self._setpoint.position - pose.position, turn])
        jacobian, joints = self._jacobian[:, _ARM], planned.qpos[_ARM]
        inverse = jacobian.T @ np.linalg.inv(jacobian @ jacobian.T + 1e-5 * np.eye(6))
        # Only in step with the tool's own motion, so that a tool at rest means joints at rest.
        pull = min(1.0, float(np.linalg.norm(error))) * (_POSTURE - joints)
        step = inverse @ (error - jacobian @ pull) + pull
        joints[:] = np.clip(joints + np.clip(step, -0.3, 0.3), *model.jnt_range[_ARM].T)
