"""The labelled point cloud: the named objects' points alone, in the base's frame."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ocr_rt.errors import UsageError, needs_extra
from ocr_rt.observation import Frame
from ocr_rt.storage.cache import cache_folder

with needs_extra("points"):
    import numba

POINTS = 64  # for each object
_CANDIDATES, _FEWEST = 600, 6  # pixels of an object in one view
_EDGE = 1 / 200  # of the frame's width: how far a depth sensor smears an edge
_STEEP = 4.0  # the steepest slope, of depth against distance across, that is taken for a surface
_FAR = 2.0  # times the distance from the middle that holds four fifths of the points
_MARGIN = 0.012  # m of a depth sensor's noise
_LEFT = 0.5  # of an object's points, whose places are seen without it once it has moved
_BESIDE, _IN_FRONT = 0.04, 0.25  # m: how far it can grow in a frame; and how far before it nothing is a part of it

numba.config.CACHE_DIR = numba.config.CACHE_DIR or str(cache_folder("numba"))  # type: ignore[attr-defined]
_compiled: Any = numba.njit(cache=True, nogil=True)


class Cloud:
    """An arm hides things as it nears them. So an object keeps the points that are hidden, and is not believed to
    be elsewhere until its place is seen without it: the student can take a white arm for the paper that it covers."""

    def __init__(self, objects: int) -> None:
        self._objects = objects
        _inner_pixels(np.ones((1, 1), np.uint8), np.ones((1, 1), np.float32), (0, 0, 1, 1), 1, 1, 1.0)
        farthest(_without_strays(np.ones((1, 3))), 1)  # they are compiled or loaded now, and not in the first frame
        self.reset()

    def reset(self) -> None:
        self._points = np.zeros((self._objects, POINTS, 4), np.float32)

    def update(self, views: Sequence[tuple[Frame, np.ndarray]]) -> np.ndarray:
        """From frames and their labels, float32 (k, POINTS, 4): x, y, z and the label. An object that has not been
        seen yet has zeros."""
        for label, kept in enumerate(self._points, 1):
            points, known = np.concatenate([lift(frame, labels, label) for frame, labels in views]), kept[:, :3]
            if kept[0, 3] and len(points) >= _FEWEST:
                hidden, gone = zip(*(_look_for(known, frame, labels, label) for frame, labels in views), strict=True)
                if np.any(gone, axis=0).mean() < _LEFT:
                    beside = (known.min(axis=0) - _BESIDE < points) & (points < known.max(axis=0) + _BESIDE)
                    points = np.concatenate([points[beside.all(axis=1)], known[np.all(hidden, axis=0)]])
            if len(points) >= _FEWEST:
                known[:], kept[:, 3] = farthest(_without_strays(points), POINTS), label
        return self._points.copy()


def distances(points: np.ndarray, position: np.ndarray) -> np.ndarray:
    """(k): to each object of a cloud (k, P, 4). One that has not been seen is infinitely far."""
    return np.where(points[:, 0, 3] > 0, np.linalg.norm(points[..., :3] - position, axis=2).min(axis=1), np.inf)


def lift(frame: Frame, labels: np.ndarray, label: int) -> np.ndarray:
    """A few hundred of the object's points (n, 3), without those on an edge."""
    depth, lens, pose = frame.depth, frame.lens, frame.base_from_camera
    if depth is None or lens is None or pose is None:
        raise UsageError("A point cloud needs each frame's depth, lens and base_from_camera.")
    if depth.shape != labels.shape or depth.dtype.kind != "f":
        raise UsageError(f"Depth is a float array {labels.shape} in metres, not {depth.dtype} {depth.shape}.")
    mask = (labels == label).view(np.uint8)
    area, box, depth = cv2.countNonZero(mask), cv2.boundingRect(mask), np.ascontiguousarray(depth, np.float32)
    stride = int(np.ceil((max(area, 1) / _CANDIDATES) ** 0.5))
    for reach in max(1, round(_EDGE * labels.shape[1])), 1:  # a thin thing is all edge
        if len(pixels := _inner_pixels(mask, depth, box, stride, reach, _STEEP * reach / lens.fx)) >= _FEWEST:
            return pose.apply(lens.lift(pixels, depth[pixels[:, 1], pixels[:, 0]]))
    return np.empty((0, 3))


def _look_for(points: np.ndarray, frame: Frame, labels: np.ndarray, label: int) -> tuple[np.ndarray, np.ndarray]:
    """bool (n) each: which of an object's earlier points are hidden, and which lie in plain sight without it."""
    assert frame.depth is not None and frame.lens and frame.base_from_camera
    local = frame.base_from_camera.undo(points)
    pixels = frame.lens.project(local).round()
    inside = ((pixels >= 0) & (pixels < labels.shape[::-1])).all(axis=1) & (local[:, 2] > 0)
    columns, rows = np.where(inside[:, None], pixels, 0).astype(int).T
    before = local[:, 2] - inside * frame.depth[rows, columns]  # no depth hides a point too
    lacking = ~((labels[rows, columns] == label) & (before < _IN_FRONT))
    return lacking & ~(before <= _MARGIN), lacking & (before <= _MARGIN)


@_compiled
def _inner_pixels(
    mask: np.ndarray, depth: np.ndarray, box: tuple[int, ...], stride: int, reach: int, step: float
) -> np.ndarray:
    """(n, 2): x and y of those whose neighbours at `reach` are in the mask, and no share `step` nearer or further."""
    left, top, width, height = box
    found, count = np.empty(((width // stride + 1) * (height // stride + 1), 2), np.int32), 0
    for y in range(top + reach, top + height - reach, stride):
        for x in range(left + reach, left + width - reach, stride):
            here = depth[y, x]
            sound = mask[y, x] > 0 and 0 < here < np.inf
            for row, column in (y - reach, x), (y + reach, x), (y, x - reach), (y, x + reach):
                sound = sound and mask[row, column] > 0 and abs(depth[row, column] - here) <= step * here + _MARGIN
            if sound:
                found[count, 0], found[count, 1] = x, y
                count += 1
    return found[:count]


@_compiled
def _without_strays(points: np.ndarray) -> np.ndarray:
    squared = np.zeros(len(points))
    for axis in range(3):
        squared += (points[:, axis] - np.median(points[:, axis])) ** 2
    rank = int(0.8 * len(points))
    return points[squared <= _FAR**2 * np.partition(squared, rank)[rank]]


@_compiled
def farthest(points: np.ndarray, count: int) -> np.ndarray:
    """(count, 3): each is the furthest of `points` from those before it. With too few, some repeat."""
    chosen, distances, next_one = np.empty((count, 3)), np.full(len(points), np.inf), 0
    for index in range(count):
        x, y, z = chosen[index, 0], chosen[index, 1], chosen[index, 2] = points[next_one]
        furthest = -1.0
        for other in range(len(points)):
            squared = (points[other, 0] - x) ** 2 + (points[other, 1] - y) ** 2 + (points[other, 2] - z) ** 2
            distances[other] = min(distances[other], squared)
            if distances[other] > furthest:
                furthest, next_one = distances[other], other
    return chosen
