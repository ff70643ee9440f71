"""What `detect` knows about a task: how its objects look, and what is background."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.distance import cdist

from ocr_rt.engines.graphs import Files
from ocr_rt.storage.arrays import pack_array, unpack_array


@dataclass(frozen=True, eq=False)
class References:
    features: np.ndarray  # float32 (k, views, C): each object's pooled features, in each frame that was pointed at
    colours: np.ndarray  # float32 (k, views, bins)
    clusters: np.ndarray  # float32 (n, C): centres of DINOv2's keys
    is_foreground: np.ndarray  # bool (n)

    @classmethod
    def unpack(cls, files: Files) -> References:
        return cls(*(unpack_array(files[f"references/{field.name}.npy"]) for field in fields(cls)))

    def pack(self) -> Files:
        return {f"references/{field.name}.npy": pack_array(getattr(self, field.name)) for field in fields(self)}

    def distances(self, features: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """(k, n) to n masks: Euclidean over both descriptions, from 0 for the same to about 1.4 for unrelated."""
        views, masks = np.dstack([self.features, self.colours]), np.hstack([features, colours])
        return np.array([cdist(some, masks).min(axis=0) for some in views]) / np.sqrt(2)

    def likeness(self, features: np.ndarray) -> np.ndarray:
        """(n, k): the cosine of n patches with each object."""
        return np.einsum("nc,kvc->nkv", features, self.features).max(axis=2)

    def foreground(self, keys: np.ndarray) -> np.ndarray:
        """bool (...) for keys (..., C)."""
        return self.is_foreground[nearest_cluster(keys, self.clusters)]


def nearest_cluster(keys: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return np.argmax(keys @ clusters.T - 0.5 * (clusters**2).sum(axis=1), axis=-1)
