"""The what of each slot: the describer's vectors for the frame, and for each object's pixels alone."""

import numpy as np

from ocr_rt.manifest import Normalisation
from ocr_rt.perception.image import Image, resize_input
from ocr_rt.perception.reuse import Reuse
from ocr_rt.plan import Files


class Describer:
    def __init__(self, files: Files, image: Image, scale: Normalisation) -> None:
        blank = resize_input(np.zeros((1, 1, 3), np.uint8), 1, 1, scale).ravel()
        self._image, self._scale, self._engine = image, scale, image.backend.load_describer(files, blank)
        self._vectors = np.zeros_like(self._engine.outputs["vectors"].host)
        spec = image.backend.shortcuts.reuse
        self._reuse = Reuse(spec, len(self._vectors), blank, scale) if spec else None
        self.described = 0  # images, in the latest frame
        self._engine.run([0])  # the first run is slow, and should not be the first frame's

    def crop(self) -> None:
        """Takes its images from the current frame and labels."""
        self._image.feed(self._engine.inputs["images"], self._scale)

    def describe(self, visible: np.ndarray, time: float) -> np.ndarray:
        """float32 (k + 1, D), the scene first, for objects that are `visible` (k) at `time` in seconds."""
        engine, due = self._engine, np.ones(len(self._vectors), bool)
        if self._reuse:
            due = self._reuse.due(engine.inputs["images"].host, np.append(True, visible), time)
        self.described = int(due.sum())
        if self.described:
            engine.run(np.flatnonzero(due).tolist())
        new = engine.outputs["vectors"].download()[due]
        if self._reuse:
            self._reuse.settle(due, self._vectors[due], new)
        self._vectors[due] = new
        return self._vectors.copy()

    def reset(self) -> None:
        if self._reuse:
            self._reuse.reset()
