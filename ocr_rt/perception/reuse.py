"""Deciding which of a frame's images must be described again, and which can keep their vectors."""

import cv2
import numpy as np

from ocr_rt.engines.shortcuts import ReuseSpec
from ocr_rt.perception.spec import Normalisation

MAX_SECONDS, MAX_FRAMES = 0.5, 4  # for which a vector is held
_CELL = 4  # pixels a side; their mean has little of the sensor's noise
_SCENE = 2.0  # times the threshold: the scene takes longest to describe
_BUDGET, _URGENT = 0.75, 12.0  # a share of the images; and the grey levels of change that overrule it
_ALLOWANCE, _RESERVE = 0.15, 3.0  # of error, in units of the vectors' spread: for each frame, and saved up


class Reuse:
    """An image is described again once it differs from the one that made its vector by more than a threshold. A
    budget keeps the slowest frames short: when nearly all have changed a little, those that changed least wait.

    Each new vector also shows how wrong the held one had become. While that error outruns an allowance, the
    threshold falls, down to nothing: a camera noisier than the one that the plan was checked on costs time, and not
    fidelity.
    """

    def __init__(self, spec: ReuseSpec, count: int, blank: np.ndarray, scale: Normalisation) -> None:
        self._spec, self._count, self._blank = spec, count, blank[:, None, None]
        self._grey_levels = 255 * np.array(scale.std, np.float32)[:, None, None]
        self._thresholds = spec.threshold * np.append(_SCENE, np.ones(count - 1))
        self._budget = max(2, int(_BUDGET * count))
        self.reset()

    def reset(self) -> None:
        self._cells: np.ndarray | None = None  # of the images that made the vectors
        self._visible = np.zeros(self._count, bool)
        self._times, self._held_for = np.zeros(self._count), np.zeros(self._count, int)
        self._credit = _RESERVE

    def due(self, images: np.ndarray, visible: np.ndarray, time: float) -> np.ndarray:
        """bool (N), for the describer's images (N, 3, h, w). The caller describes those, then calls `settle`."""
        cells = self._shrunk(images)
        if self._cells is None:
            self._cells, due = cells, np.ones(self._count, bool)
        else:
            age = time - self._times
            expired = (self._held_for >= MAX_FRAMES) | ~((age >= 0) & (age < MAX_SECONDS - 1e-6))
            change = np.where(visible, _change(cells, self._cells), -np.inf)  # a black image is always the same
            urgent = (visible != self._visible) | (visible & expired) | (change >= _URGENT)
            due = urgent | self._changed_most(np.where(urgent, np.inf, change / self._thresholds))
        self._cells[due], self._times[due], self._visible = cells[due], time, visible
        self._held_for += visible & ~due
        return due

    def settle(self, due: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
        """Takes the vectors (n, D) of the images that were due."""
        error = self._held_for[due] @ np.square(new - old).sum(axis=1) / self._spec.spread
        self._credit = float(np.clip(self._credit + _ALLOWANCE - error, -_RESERVE, _RESERVE))
        self._held_for[due] = 0

    def _changed_most(self, changes: np.ndarray) -> np.ndarray:
        """Of changes in units of their thresholds. With no credit left, nothing is held."""
        wanted = changes >= self._credit / _RESERVE
        if self._credit > 0:
            wanted[np.argsort(-changes, kind="stable")[self._budget :]] = False
        return wanted

    def _shrunk(self, images: np.ndarray) -> np.ndarray:
        """In grey levels above black."""
        rows = images.reshape(-1, images.shape[-1])
        cells = cv2.resize(rows, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
        return (cells.reshape(self._count, 3, -1, cells.shape[1]) - self._blank) * self._grey_levels


def _change(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The root mean square difference of each image, over the cells that are not black in both."""
    lit = np.count_nonzero((new + old).max(axis=1) > 0.01, axis=(1, 2))
    return np.sqrt(np.square(new - old).sum(axis=(1, 2, 3)) / (3 * np.maximum(lit, 1)))
