"""A frame as the policy sees it: one scene vector, and a where and a what for each object."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Slots:
    """Pixel (x, y) covers x to x + 1 and y to y + 1. An object that is not seen has zeros for its where."""

    names: tuple[str, ...]
    labels: np.ndarray  # uint8 (H, W): 0 for the background, i + 1 for names[i]
    boxes: np.ndarray  # float32 (k, 4): x0, y0, x1, y1 in pixels
    centroids: np.ndarray  # float32 (k, 2): x, y in pixels
    areas: np.ndarray  # float32 (k): pixels
    scene: np.ndarray  # float32 (D)
    what: np.ndarray  # float32 (k, D)

    @property
    def visible(self) -> np.ndarray:
        """bool (k)"""
        return self.areas > 0

    @cached_property
    def masks(self) -> np.ndarray:
        """bool (k, H, W)"""
        return masks_of(self.labels, len(self.names))


def masks_of(labels: np.ndarray, count: int) -> np.ndarray:
    return labels == np.arange(1, count + 1, dtype=np.uint8)[:, None, None]


def measure(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes, centroids and areas of labels 1 to `count`."""
    boxes, centroids, areas = (np.zeros(shape, np.float32) for shape in ((count, 4), (count, 2), count))
    for index in range(count):
        mask = (labels == index + 1).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        if width:
            moments = cv2.moments(mask[y : y + height, x : x + width])
            areas[index] = area = moments["m00"]
            boxes[index] = x, y, x + width, y + height
            centroids[index] = x + 0.5 + moments["m10"] / area, y + 0.5 + moments["m01"] / area
    return boxes, centroids, areas
