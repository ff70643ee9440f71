"""The figures that LeRobot keeps of each column and camera, to normalise them by."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

Statistics = dict[str, dict[str, Any]]  # by feature: its min, max, mean, std and count, as lists

_GRID = 32  # pixels each way
_PREFIX = "stats/"


def some_pixels(rgb: np.ndarray) -> np.ndarray:
    """Enough of a frame for its figures, and as many whatever its size."""
    return cv2.resize(rgb, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)


def of_episode(columns: Mapping[str, Sequence[Any]], pixels: Mapping[str, Sequence[np.ndarray]]) -> Statistics:
    """`pixels` has some of each frame's, by feature. Their figures are from 0 to 1, in the shape (3, 1, 1)."""
    found = {key: _of(np.reshape(rows, (len(rows), -1)).astype(float), len(rows)) for key, rows in columns.items()}
    return found | {key: _of(np.reshape(frames, (-1, 3, 1, 1)) / 255, len(frames)) for key, frames in pixels.items()}


def joined(parts: Sequence[Statistics]) -> Statistics:
    return {key: _joined([part[key] for part in parts]) for key in parts[0]}


def as_columns(statistics: Statistics) -> dict[str, Any]:
    """For an episode's row in the metadata."""
    return {f"{_PREFIX}{key}/{name}": value for key, some in statistics.items() for name, value in some.items()}


def in_row(row: Mapping[str, Any]) -> Statistics:
    statistics = Statistics()
    for column, value in row.items():
        if column.startswith(_PREFIX):
            key, _, name = column.removeprefix(_PREFIX).rpartition("/")
            statistics.setdefault(key, {})[name] = value
    return statistics


def _of(values: np.ndarray, frames: int) -> dict[str, Any]:
    return _figures(values.min(axis=0), values.max(axis=0), values.mean(axis=0), values.std(axis=0), frames)


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    lows, highs, means, spreads = (np.array([part[name] for part in parts]) for name in ("min", "max", "mean", "std"))
    counts = [part["count"][0] for part in parts]
    mean = np.average(means, axis=0, weights=counts)
    variance = np.average(spreads**2 + (means - mean) ** 2, axis=0, weights=counts)
    return _figures(lows.min(axis=0), highs.max(axis=0), mean, np.sqrt(variance), sum(counts))


def _figures(low: np.ndarray, high: np.ndarray, mean: np.ndarray, spread: np.ndarray, frames: int) -> dict[str, Any]:
    return {"min": low.tolist(), "max": high.tolist(), "mean": mean.tolist(), "std": spread.tolist(), "count": [frames]}
