"""Rigid poses. Metres and radians; quaternions are x, y, z, w.

What a control loop calls is written without SciPy, which would double a plan's time to its first action.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ocr_rt.errors import UsageError

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class Pose:
    position: np.ndarray  # float64 (3)
    quaternion: np.ndarray  # float64 (4)

    @classmethod
    def from_vector(cls, vector: ArrayLike) -> Pose:
        """From x, y, z, qx, qy, qz, qw."""
        values = np.array(vector, dtype=np.float64)
        if values.shape != (7,):
            raise UsageError(f"A pose is x, y, z, qx, qy, qz, qw, but this one has shape {values.shape}.")
        return cls(values[:3], values[3:])

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Pose:
        """From (4, 4)."""
        return cls(matrix[:3, 3].copy(), _quaternion(matrix[:3, 0].tolist(), matrix[:3, 1].tolist()))

    @property
    def matrix(self) -> np.ndarray:
        return np.vstack([np.column_stack([self._axes, self.position]), [0, 0, 0, 1]])

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([self.position, self.quaternion])

    @property
    def rotation(self) -> Rotation:
        from scipy.spatial.transform import Rotation

        return Rotation.from_quat(self._unit_quaternion)

    @property
    def _unit_quaternion(self) -> list[float]:
        if not 0 < math.hypot(*self.quaternion) < math.inf:
            raise UsageError(f"{self.quaternion.tolist()} is no rotation. Give a unit quaternion, as qx, qy, qz, qw.")
        return _unit(self.quaternion.tolist())

    @cached_property
    def _axes(self) -> np.ndarray:
        x, y, z, w = self._unit_quaternion
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return np.eye(3) + 2 * (w * cross + cross @ cross)

    def apply(self, points: np.ndarray) -> np.ndarray:
        """For a_from_b: points (..., 3) of b, in a."""
        return points @ self._axes.T + self.position

    def undo(self, points: np.ndarray) -> np.ndarray:
        """Points of a, in b."""
        return (points - self.position) @ self._axes

    def __mul__(self, other: Pose) -> Pose:
        """a_from_b * b_from_c is a_from_c. What is not finite stays so."""
        return Pose.from_matrix(self.matrix @ other.matrix) if np.isfinite(self.vector).all() else self

    def distance(self, other: Pose) -> float:
        return math.dist(self.position.tolist(), other.position.tolist())

    def angle(self, other: Pose) -> float:
        a, b = (pose.quaternion / math.hypot(*pose.quaternion.tolist()) for pose in (self, other))
        near, far = sorted(math.dist(a.tolist(), each.tolist()) for each in (b, -b))
        return 4 * math.atan2(near, far)

    def towards(self, goal: Pose, max_distance: float, max_angle: float) -> Pose:
        """The pose on the straight way to `goal` that is as far along as both limits allow."""
        return self.blend(goal, 1 / max(1.0, self.distance(goal) / max_distance, self.angle(goal) / max_angle))

    def blend(self, goal: Pose, share: float) -> Pose:
        """The pose that `share` of the straight way to `goal`."""
        start, end, half = self._unit_quaternion, goal._unit_quaternion, self.angle(goal) / 2
        of_start, of_end = (math.sin(part * half) / math.sin(half) if half else part for part in (1 - share, share))
        pairs = list(zip(start, end, strict=True))
        of_end *= math.copysign(1, sum(a * b for a, b in pairs))
        quaternion = np.array([of_start * a + of_end * b for a, b in pairs])
        return Pose(self.position + share * (goal.position - self.position), quaternion)

    def near(self, goal: Pose, max_distance: float, max_angle: float) -> Pose:
        """Like `towards`, but the position and the rotation each go as far as their own limit allows."""
        share = max_distance / max(self.distance(goal), max_distance)
        return Pose(
            self.position + share * (goal.position - self.position), self.towards(goal, np.inf, max_angle).quaternion
        )


def to_axes(pose: Pose) -> np.ndarray:
    """(9): the position, then the x and y axes. Unlike a quaternion this is continuous, so it can be learned."""
    return np.concatenate([pose.position, pose._axes[:, :2].T.ravel()])


def from_axes(rows: np.ndarray) -> list[Pose]:
    """The inverse of `to_axes`, for rows (N, 9) whose axes are only roughly orthonormal.

    Axes that give no rotation give NaN, which the safety checks refuse.
    """
    return [Pose(np.array(row[:3]), _quaternion(row[3:6], row[6:])) for row in rows.tolist()]


def _quaternion(x: list[float], y: list[float]) -> np.ndarray:
    """By Gram-Schmidt and Shepperd's method. In plain floats it takes a tenth of the time that SciPy does."""
    try:
        x = _unit(x)
        along = x[0] * y[0] + x[1] * y[1] + x[2] * y[2]
        y = _unit([b - along * a for a, b in zip(x, y, strict=True)])
    except ZeroDivisionError:
        return np.full(4, np.nan)
    z = [x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], x[0] * y[1] - x[1] * y[0]]
    multiples = (
        [1 + x[0] - y[1] - z[2], x[1] + y[0], x[2] + z[0], y[2] - z[1]],
        [x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]],
        [x[2] + z[0], y[2] + z[1], 1 - x[0] - y[1] + z[2], x[1] - y[0]],
        [y[2] - z[1], z[0] - x[2], x[1] - y[0], 1 + x[0] + y[1] + z[2]],
    )
    return np.array(_unit(max(multiples, key=lambda each: math.hypot(*each))))


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector)
    return [each / length for each in vector]
