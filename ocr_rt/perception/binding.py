"""Deciding which candidate mask is which object."""

import numpy as np
from scipy.optimize import linear_sum_assignment

MAX_DISTANCE = 0.75  # a candidate further than this from an object is something else


def bind(distances: np.ndarray) -> np.ndarray:
    """For distances (k objects, n candidates), each object's candidate, or -1 if it is not there."""
    objects, candidates = distances.shape
    _, chosen = linear_sum_assignment(np.hstack([distances, np.full((objects, objects), MAX_DISTANCE)]))
    return np.where(chosen < candidates, chosen, -1)
