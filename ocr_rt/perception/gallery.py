"""Telling when a tracked mask has spread from its object onto something else, such as the arm that holds it."""

from collections import deque

import numpy as np

_FRAMES = 16


class _Views:
    """Patch features: those of the first frame, and of the latest few."""

    def __init__(self) -> None:
        self._first: list[np.ndarray] = []
        self._latest: deque[np.ndarray] = deque(maxlen=_FRAMES)

    def add(self, patches: np.ndarray) -> None:
        (self._latest if self._first else self._first).append(patches)

    def likeness(self, patches: np.ndarray) -> np.ndarray:
        best = np.full(len(patches), -1.0)
        for view in *self._first, *self._latest:
            best = np.maximum(best, (patches @ view.T).max(axis=1, initial=-1.0))
        return best


class Gallery:
    """An object in a new pose can look unlike its reference. But it never looks more like the surroundings or the
    other objects seen so far than like itself. Features are (rows, columns, C), and a cover is (rows, columns)."""

    def __init__(self, objects: int) -> None:
        self._objects, self._surroundings = [_Views() for _ in range(objects)], _Views()

    def doubt(self, slot: int, features: np.ndarray, cover: np.ndarray) -> np.ndarray:
        """For the patches that a mask mostly covers, by how much in cosine something else matches better."""
        covered, result = cover >= max(0.5 * cover.max(), 1e-6), np.zeros(cover.shape)
        likeness = [views.likeness(features[covered]) for views in (*self._objects, self._surroundings)]
        result[covered] = np.max(likeness, axis=0) - likeness[slot]
        return result

    def add_object(self, slot: int, features: np.ndarray, cover: np.ndarray) -> None:
        self._objects[slot].add(features[cover > 0.75 * cover.max()])

    def add_surroundings(self, features: np.ndarray, cover: np.ndarray) -> None:
        """`cover` must include every object, or the one left out would count as foreign from then on."""
        self._surroundings.add(features[cover == 0])
