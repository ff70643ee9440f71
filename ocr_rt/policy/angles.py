"""Angles in a robot's own numbers. One that lies at the end of its range jumps by a whole turn, and cannot be learned
so. It is learned in a range around its middle, and put back in the data's."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.policy.spec import Wrap

_RANGES = (2 * np.pi, -np.pi), (2 * np.pi, 0.0), (360.0, -180.0), (360.0, 0.0)  # a turn, and the lowest value
_AT_THE_END, _LEAST_GAP = 0.02, 0.25  # of a turn
_FEWEST_VALUES = 10  # a switch between two is no angle


def find_wraps(rows: np.ndarray) -> tuple[Wrap, ...]:
    """Of the columns that reach both ends of a turn, and leave a wide gap between."""
    wraps = []
    for index, column in enumerate(rows.T):
        values = np.unique(column)
        for turn, low in _RANGES:
            insets = np.array([values[0] - low, low + turn - values[-1]]) / turn
            if len(values) < _FEWEST_VALUES or not ((insets > -1e-4) & (insets < _AT_THE_END)).all():
                continue
            widest = np.diff(values).argmax()
            if values[widest + 1] - values[widest] > _LEAST_GAP * turn:
                wraps.append(Wrap(index=index, turn=turn, low=low, cut=values[widest : widest + 2].mean()))
    return tuple(wraps)


def unwrapped(rows: np.ndarray, wraps: Sequence[Wrap]) -> np.ndarray:
    return _from(rows, wraps, [wrap.cut for wrap in wraps])


def wrapped(rows: np.ndarray, wraps: Sequence[Wrap]) -> np.ndarray:
    return _from(rows, wraps, [wrap.low for wrap in wraps])


def _from(rows: np.ndarray, wraps: Sequence[Wrap], lows: Sequence[float]) -> np.ndarray:
    result = rows.copy()
    for wrap, low in zip(wraps, lows, strict=True):
        result[..., wrap.index] = (rows[..., wrap.index] - low) % wrap.turn + low
    return result
