"""A frame as the policy sees it: one scene vector, and a where and a what for each object."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ocr_rt import _kernels

WHERE, SKEW, LOOK = 10, 4, 64  # values


@dataclass(frozen=True, eq=False)
class Slots:
    """Pixel (x, y) covers x to x + 1 and y to y + 1. An object that is not seen has zeros for its where."""

    names: tuple[str, ...]
    labels: np.ndarray  # uint8 (H, W): 0 for the background, i + 1 for names[i]
    where: np.ndarray  # float32 (k, WHERE): centroid, box, size, direction and visibility; see `measure_labels`
    vectors: np.ndarray  # float32 (k + 1, D): the scene's, then each object's
    looks: np.ndarray | None = None  # float32 (k, LOOK): each object's what by the student's own head, if it has one

    @property
    def scene(self) -> np.ndarray:
        """float32 (D)"""
        return self.vectors[0]

    @property
    def what(self) -> np.ndarray:
        """float32 (k, D)"""
        return self.vectors[1:]

    @property
    def visible(self) -> np.ndarray:
        """bool (k)"""
        return self.where[:, -1] > 0

    @property
    def boxes(self) -> np.ndarray:
        """float32 (k, 4): x0, y0, x1, y1 in pixels"""
        return _in_pixels(self.where, self.labels)[0]

    @property
    def centroids(self) -> np.ndarray:
        """float32 (k, 2): x, y in pixels"""
        return _in_pixels(self.where, self.labels)[1]

    @cached_property
    def masks(self) -> np.ndarray:
        """bool (k, H, W)"""
        return masks_of(self.labels, len(self.names))


def cover_of(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """float32: the share of each cell that a mask covers, on a grid whose `size` is its columns and rows."""
    return cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def masks_of(labels: np.ndarray, count: int) -> np.ndarray:
    return labels == np.arange(1, count + 1, dtype=np.uint8)[:, None, None]


def where_and_skew(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For labels 1 to `count`; see `measure_labels`."""
    where, skew = np.empty((count, WHERE), np.float32), np.empty((count, SKEW), np.float32)
    _kernels.measure_labels(labels, where, skew)
    return where, skew


def where_of(labels: np.ndarray, count: int) -> np.ndarray:
    return where_and_skew(labels, count)[0]


def measure(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their boxes, centroids and areas, in pixels."""
    return _in_pixels(where_of(labels, count), labels)


def _in_pixels(where: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = np.array(labels.shape[::-1], np.float32)
    return np.rint(where[:, 2:6] * np.tile(size, 2)), where[:, :2] * size, np.rint(where[:, 6] ** 2 * labels.size)
