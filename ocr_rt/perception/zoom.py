"""Showing the tracker only the part of a frame that the objects are in, so that it sees them larger."""

from collections.abc import Mapping

import cv2
import numpy as np

from ocr_rt.perception.image import Window
from ocr_rt.perception.sam import ABSENT
from ocr_rt.perception.sam2 import MASK_SIZE, Sam2
from ocr_rt.perception.slots import cover_of

_MARGIN = 0.15  # of the frame, on each side of the objects


class Zoom:
    """Windows are in the cells of its logits, which span the frame and number `size` a side."""

    def __init__(self, tracker: Sam2, most: int) -> None:
        self._tracker, self.size = tracker, most * MASK_SIZE
        self._whole = 0, 0, self.size, self.size

    def step(self, rgb: np.ndarray, given: Mapping[int, np.ndarray], last: np.ndarray) -> dict[int, np.ndarray]:
        """As the tracker's. `last` is each object's mask in the frame before, bool (k, size, size)."""
        masks = [self._in_cells(given[slot]) if slot in given else mask for slot, mask in enumerate(last)]
        window = self._around(masks)
        logits = self._step_in(window, rgb, given)
        if window == self._whole or all(self._lies_within(window, each > 0) for each in logits.values()):
            return logits
        for slot in logits:
            self._tracker.forget_last(slot)
        return self._step_in(self._whole, rgb, given)

    def _in_cells(self, mask: np.ndarray) -> np.ndarray:
        return cover_of(mask, (self.size, self.size)) > 0

    def _around(self, masks: list[np.ndarray]) -> Window:
        if not all(mask.any() for mask in masks):
            return self._whole  # one that is lost may return anywhere
        left, top, width, height = cv2.boundingRect(np.any(masks, axis=0).view(np.uint8))
        side = int(np.clip(max(width, height) + 2 * _MARGIN * self.size, MASK_SIZE, self.size))
        x, y = np.clip([left + (width - side) // 2, top + (height - side) // 2], 0, self.size - side).tolist()
        return x, y, x + side, y + side

    def _step_in(self, window: Window, rgb: np.ndarray, given: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        x0, y0, x1, y1 = window
        left, top, right, bottom = np.rint(np.multiply(window, rgb.shape[1::-1] * 2) / self.size).astype(int)
        pixels = np.s_[top:bottom, left:right]
        tracked = self._tracker.step(rgb[pixels].copy(), {slot: mask[pixels] for slot, mask in given.items()})
        logits = {slot: np.full((self.size, self.size), ABSENT, np.float32) for slot in tracked}
        for slot, each in tracked.items():
            logits[slot][y0:y1, x0:x1] = cv2.resize(each, (x1 - x0, y1 - y0))
        return logits

    def _lies_within(self, window: Window, mask: np.ndarray) -> bool:
        """Whether it is there, and reaches no edge of the window but those of the frame."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        edges = zip((left, top, left + width, top + height), window, self._whole, strict=True)
        return width > 0 and all(own != windows or own == frames for own, windows, frames in edges)
