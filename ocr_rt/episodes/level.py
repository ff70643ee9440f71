"""Which way is up, for a camera that stands still and has no odometry."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame

_SAMPLES, _TRIES = 2000, 200
_THICKNESS, _LEAST_SHARE = 0.01, 0.15  # m; and of the points, that lie in a table


def levelled(path: Path, first: Frame, frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames, posed over the largest level-looking plane in the `first`, which is taken for the table."""
    assert first.depth is not None and first.lens is not None
    random, known = np.random.default_rng(0), np.argwhere(first.depth > 0)
    if len(known) < 3:
        raise SourceError(f"{path} has no depth in its first frame. Record it again, with depth.")
    rows, columns = random.choice(known, _SAMPLES).T
    points = first.lens.lift(np.column_stack([columns, rows]), first.depth[rows, columns])
    a, b, c = random.choice(points, (3, _TRIES))
    normals = np.cross(b - a, c - a)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    normals *= -np.sign((normals * a).sum(axis=1, keepdims=True))  # towards the camera
    upward = (normals[:, 1] < 0.2) & (np.abs(normals[:, 0]) < 0.5) & normals.any(axis=1)  # as an upright image shows it
    inside = (np.abs(points @ normals.T - (a * normals).sum(axis=1)) < _THICKNESS) & upward
    if len(table := points[inside[:, inside.sum(axis=0).argmax()]]) < _LEAST_SHARE * _SAMPLES:
        raise SourceError(f"{path} has no odometry, and no table is found in its first frame. Show more of the table.")
    centre = table.mean(axis=0)
    up = np.linalg.svd(table - centre, full_matrices=False)[2][2]
    turn = Rotation.align_vectors([0, 0, 1], -np.sign(up @ centre) * up)[0]
    return (replace(frame, base_from_camera=Pose(-turn.apply(centre), turn.as_quat())) for frame in frames)
