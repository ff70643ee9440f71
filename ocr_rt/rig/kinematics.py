"""A Franka's geometry. The Panda and the FR3 have the same links."""

import numpy as np

from ocr_rt.geometry import Pose

JOINT_LIMITS = {  # rad: the lowest, and the highest
    "fr3": np.array([[-2.74, -1.78, -2.9, -3.04, -2.8, 0.55, -3.01], [2.74, 1.78, 2.9, -0.16, 2.8, 4.51, 3.01]]),
    "panda": np.array([[-2.89, -1.76, -2.89, -3.07, -2.89, -0.01, -2.89], [2.89, 1.76, 2.89, -0.07, 2.89, 3.75, 2.89]]),
}
FRANKAS = tuple(JOINT_LIMITS)
_REACH = 0.79  # m from the shoulder to the last joint; at 0.807 the arm is straight, and singular
# Craig's parameters, from Franka's documentation: a, d, and alpha in quarter turns.
_LINKS = [(0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0.107, 1)]
JOINT_COUNT = len(_LINKS)
_STAYING = 0.01  # the cost of a radian of any joint's motion, beside that of a metre's error


def base_from_flange(joints: np.ndarray) -> Pose:
    """Joints that are not finite give NaN, which the safety checks refuse."""
    if not np.isfinite(joints).all():
        return Pose.from_vector(np.full(7, np.nan))
    matrix = np.eye(4)
    for (a, d, turns), angle in zip(_LINKS, joints, strict=True):
        cos, sin, keep = np.cos(angle), np.sin(angle), 1 - abs(turns)
        rows = (
            [cos, -sin, 0, a],
            [sin * keep, cos * keep, -turns, -turns * d],
            [sin * turns, cos * turns, keep, keep * d],
        )
        matrix = matrix @ [*rows, [0, 0, 0, 1]]
    return Pose.from_matrix(matrix)


def joints_for(flange: Pose, near: np.ndarray) -> np.ndarray:
    """Those that put the flange at that pose in the base's frame, and are closest to `near`."""
    from scipy.optimize import least_squares  # which takes a while to import

    def residuals(joints: np.ndarray) -> np.ndarray:
        pose = base_from_flange(joints)
        turn = (pose.rotation * flange.rotation.inv()).as_rotvec()
        return np.concatenate([pose.position - flange.position, turn, _STAYING * (joints - near)])

    return least_squares(residuals, near, method="lm", xtol=1e-5).x


def in_reach(base_from_tool: Pose, flange_from_tool: Pose) -> bool:
    last_joint = base_from_tool.matrix @ np.linalg.solve(flange_from_tool.matrix, [0, 0, -_LINKS[-1][1], 1])
    return bool(np.linalg.norm(last_joint[:3] - [0, 0, _LINKS[0][1]]) <= _REACH)
