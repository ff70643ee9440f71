"""Asking SAM for masks."""

import numpy as np

from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import Image
from ocr_rt.perception.pieces import object_at

NO_POINT, ON_OBJECT, BOX_CORNERS = -1, 1, (2, 3)
MIN_QUALITY, MIN_STABILITY = 0.82, 0.88
ABSENT = -32.0  # a logit far below any threshold


class Sam:
    def __init__(self, files: Files, image: Image) -> None:
        self._image = image
        self._encoder = image.backend.load(files, "sam_encoder")
        self._decoder = image.backend.load(files, "sam_decoder")
        self._decoder.bind("embedding", self._encoder.outputs["embedding"])
        self.mask_shape: tuple[int, ...] = self._decoder.outputs["logits"].host.shape[2:]

    def look(self) -> None:
        """Encodes the image's frame, which later prompts then refer to."""
        self._image.feed(self._encoder.inputs["image"])
        self._encoder.run()

    def at_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For points (N, 2) in the frame's pixels, three readings each: logits (N, 3, h, w), and whether SAM
        trusts them (N, 3). Each is one object: a reading that takes in the neighbours is cut back."""
        logits, quality = self._decode(np.stack([points, points], axis=1), (ON_OBJECT, NO_POINT))
        logits, confident = logits[:, 1:], quality[:, 1:] >= MIN_QUALITY
        cells = (points[:, ::-1] + 0.5) / [self._image.height, self._image.width] * self.mask_shape
        for readings, (row, column) in zip(
            logits, cells.astype(int).clip(0, np.subtract(self.mask_shape, 1)), strict=True
        ):
            for reading in readings:
                mask = reading > 0
                reading[mask & ~object_at(mask, row, column)] = ABSENT
        return logits, confident & (_stability(logits) >= MIN_STABILITY)

    def in_box(self, box: np.ndarray) -> np.ndarray:
        """The logits (h, w) for x0, y0, x1, y1 in the frame's pixels."""
        return self._decode(box.reshape(1, 2, 2), BOX_CORNERS)[0][0, 0]

    def _decode(self, prompts: np.ndarray, kinds: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        decoder, (height, width) = self._decoder, self._encoder.inputs["image"].host.shape[2:]
        scale = np.array([width / self._image.width, height / self._image.height])
        shape = decoder.inputs["points"].host.shape
        logits = np.empty((len(prompts), 4, *self.mask_shape), np.float32)
        quality = np.empty((len(prompts), 4), np.float32)
        decoder.inputs["kinds"].upload(np.array(kinds))
        for start in range(0, len(prompts), shape[0]):
            batch = prompts[start : start + shape[0]]
            decoder.inputs["points"].upload(np.resize(batch * scale, shape))
            decoder.run()
            for name, result in ("logits", logits), ("quality", quality):
                result[start : start + len(batch)] = decoder.outputs[name].download()[: len(batch)]
        return logits, quality


def _stability(logits: np.ndarray) -> np.ndarray:
    """For (..., h, w): how little of a mask changes when its threshold does."""
    return np.count_nonzero(logits > 1, axis=(-2, -1)) / np.maximum(np.count_nonzero(logits > -1, axis=(-2, -1)), 1)
