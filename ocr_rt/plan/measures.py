"""How near masks and vectors are to their references."""

from collections.abc import Iterable

import numpy as np

_LEAST_SPREAD = 0.005  # of a vector's squared length; a tenth of what is usual where things move


def confusion(pairs: Iterable[tuple[np.ndarray, np.ndarray]], objects: int) -> np.ndarray:
    """For T pairs of labels, (T, k + 1, k + 1): how many pixels have label i in the first and j in the second."""
    classes = objects + 1
    counts = [np.bincount((a.astype(int) * classes + b).ravel(), minlength=classes**2) for a, b in pairs]
    return np.array(counts, int).reshape(len(counts), classes, classes)


def overlaps(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `confusion`, each object's intersection and union in pixels, both (T, k)."""
    shared = tables.diagonal(axis1=1, axis2=2)
    return shared[:, 1:], (tables.sum(axis=1) + tables.sum(axis=2) - shared)[:, 1:]


def spread(exact: np.ndarray, visible: np.ndarray) -> float:
    """How much vectors (T, k + 1, D) vary: the squared distance from each slot's mean, summed over the scene and the
    `visible` (T, k) slots, for the average frame. It has a floor, for a clip in which nothing moves."""
    counted = _counted(visible)
    mean = (exact * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    varied, whole = (np.square(values * counted, dtype=float).sum() for values in (exact - mean, exact))
    return float(max(varied, _LEAST_SPREAD * whole)) / len(exact)


def fidelity(vectors: np.ndarray, exact: np.ndarray, visible: np.ndarray) -> float:
    """1 where vectors are exact, and 0 where they are no better than their means. Cosines would flatter them."""
    error = np.square((vectors - exact) * _counted(visible), dtype=float).sum() / len(exact)
    return float(1 - error / spread(exact, visible))


def _counted(visible: np.ndarray) -> np.ndarray:
    return np.insert(visible, 0, True, axis=1)[..., None]
