"""Rigid poses. Metres and radians; quaternions are x, y, z, w."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ocr_rt.errors import UsageError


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

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([self.position, self.quaternion])

    @property
    def rotation(self) -> Rotation:
        return Rotation.from_quat(self.quaternion)

    def distance(self, other: Pose) -> float:
        return float(np.linalg.norm(other.position - self.position))

    def angle(self, other: Pose) -> float:
        return float((other.rotation * self.rotation.inv()).magnitude())

    def towards(self, goal: Pose, max_distance: float, max_angle: float) -> Pose:
        """The pose on the straight way to `goal` that is as far along as both limits allow."""
        turn = (goal.rotation * self.rotation.inv()).as_rotvec()
        share = 1 / max(1.0, self.distance(goal) / max_distance, float(np.linalg.norm(turn)) / max_angle)
        return Pose(
            self.position + share * (goal.position - self.position),
            (Rotation.from_rotvec(share * turn) * self.rotation).as_quat(),
        )


def to_axes(pose: Pose) -> np.ndarray:
    """(9): the position, then the x and y axes. Unlike a quaternion this is continuous, so it can be learned."""
    return np.concatenate([pose.position, pose.rotation.as_matrix()[:, :2].T.ravel()])


def from_axes(values: np.ndarray) -> Pose:
    """The inverse of `to_axes`, for axes that are only roughly orthonormal.

    Axes that give no rotation give NaN, which the safety checks refuse.
    """
    position, x, y = values.astype(np.float64).reshape(3, 3)
    with np.errstate(all="ignore"):
        x = x / np.linalg.norm(x)
        z = np.cross(x, y)
        z = z / np.linalg.norm(z)
    if not np.isfinite(z).all():
        return Pose(position, np.full(4, np.nan))
    return Pose(position, Rotation.from_matrix(np.column_stack([x, np.cross(z, x), z])).as_quat())
