"""Which way is up, for a camera that stands still and has no odometry."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame

_SAMPLES, _TRIES = 2000, 200
_THICKNESS, _LEAST_SHARE = 0.01, 0.15  # m; and of the points, that lie in a table


def levelled(path: Path, first: Frame, frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames, posed over the largest level-looking plane in the `first`, which is taken for the table."""
    points = sample_points(first)
    if not len(points):
        raise SourceError(f"{path} has no depth in its first frame. Record it again, with depth.")
    plane = largest_plane(points, _looks_level, _LEAST_SHARE * _SAMPLES)
    if plane is None:
        raise SourceError(f"{path} has no odometry, and no table is found in its first frame. Show more of the table.")
    centre, up = plane
    from scipy.spatial.transform import Rotation  # it takes a while to import, and every source imports this file

    turn = Rotation.align_vectors([0, 0, 1], -np.sign(up @ centre) * up)[0]
    return (replace(frame, base_from_camera=Pose(-turn.apply(centre), turn.as_quat())) for frame in frames)


def _looks_level(normals: np.ndarray) -> np.ndarray:
    """As an upright image shows a table."""
    return (normals[:, 1] < 0.2) & (np.abs(normals[:, 0]) < 0.5)


def sample_points(frame: Frame) -> np.ndarray:
    """(N, 3), in the camera's frame, from all over its depth. There are none if it has next to no depth."""
    assert frame.depth is not None and frame.lens is not None
    known = np.argwhere(frame.depth > 0)
    if len(known) < 3:
        return np.empty((0, 3))
    rows, columns = np.random.default_rng(0).choice(known, _SAMPLES).T
    return frame.lens.lift(np.column_stack([columns, rows]), frame.depth[rows, columns])


def largest_plane(
    points: np.ndarray, admissible: Callable[[np.ndarray], np.ndarray], fewest: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """By RANSAC: its centre and its unit normal, or None if it holds under `fewest` points.

    `admissible` says which of some unit normals (N, 3), turned towards the origin, will do.
    """
    if len(points) < max(3, fewest):
        return None
    a, b, c = np.random.default_rng(0).choice(points, (3, _TRIES))
    normals = np.cross(b - a, c - a)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    normals[(normals * a).sum(axis=1) > 0] *= -1
    distances = np.abs(points @ normals.T - (a * normals).sum(axis=1))
    inside = (distances < _THICKNESS) & admissible(normals) & normals.any(axis=1)
    inliers = points[inside[:, inside.sum(axis=0).argmax()]]
    if len(inliers) < max(3, fewest):
        return None
    centre = inliers.mean(axis=0)
    return centre, np.linalg.svd(inliers - centre, full_matrices=False)[2][2]
