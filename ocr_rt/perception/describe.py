"""The what of each slot: the describer's vectors for the frame, and for each object's pixels alone."""

import numpy as np

from ocr_rt.engines.backend import Buffer
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import Image, Window, resize_input
from ocr_rt.perception.reuse import Reuse
from ocr_rt.perception.slots import Slots, where_of
from ocr_rt.perception.spec import Normalisation


class Describer:
    def __init__(self, files: Files, image: Image, scale: Normalisation) -> None:
        blank = resize_input(np.zeros((1, 1, 3), np.uint8), 1, 1, scale).ravel()
        self._image, self._scale, self._engine = image, scale, image.backend.load_describer(files, blank)
        self._held = np.zeros_like(self.vectors.host)
        spec = image.backend.shortcuts.reuse
        self._reuse = Reuse(spec, len(self._held), blank, scale) if spec else None
        self.described = len(self._held)  # images, in the latest frame
        self._engine.run([0])  # the first run is slow, and should not be the first frame's

    @property
    def vectors(self) -> Buffer:
        """float32 (k + 1, D), the scene first."""
        return self._engine.outputs["vectors"]

    def write_to(self, vectors: Buffer) -> None:
        self._engine.bind("vectors", vectors)

    def crop(self, window: Window | None = None) -> None:
        """Takes its images from the current frame and labels."""
        self._image.feed(self._engine.inputs["images"], self._scale, window)

    def describe(self, visible: np.ndarray, time: float) -> None:
        """Fills `vectors`. Which objects are `visible` (k), and the `time` in seconds, matter only to reuse."""
        if self._reuse is None:
            return self._engine.run()
        due = self._reuse.due(self._engine.inputs["images"].host, np.append(True, visible), time)
        self.described = int(due.sum())
        if self.described:
            self._engine.run(np.flatnonzero(due).tolist())
        self._reuse.settle(due, self._held[due], new := self.vectors.host[due])
        self._held[due] = new
        self.vectors.host[:] = self._held

    def slots(
        self,
        names: tuple[str, ...],
        rgb: np.ndarray,
        labels: np.ndarray,
        time: float = 0.0,
        window: Window | None = None,
    ) -> Slots:
        """All of that, for labels that were made elsewhere."""
        self._crop_given(rgb, labels, window)
        self.describe((where := where_of(labels, len(names)))[:, -1] > 0, time)
        return Slots(names, labels, where, self.vectors.download().copy())

    def objects(self, rgb: np.ndarray, labels: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The vectors (n, D) of those objects alone, with no reuse."""
        self._crop_given(rgb, labels)
        self._engine.run((slots + 1).tolist())
        return self.vectors.download()[slots + 1]

    def reset(self) -> None:
        if self._reuse:
            self._reuse.reset()

    def _crop_given(self, rgb: np.ndarray, labels: np.ndarray, window: Window | None = None) -> None:
        self._image.show(rgb)
        self._image.labels.upload(labels)
        self.crop(window)
