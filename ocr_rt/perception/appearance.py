"""What things look like to DINOv2."""

import numpy as np

from ocr_rt import _kernels
from ocr_rt.engines.backend import Buffer
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import Image
from ocr_rt.perception.slots import cover_of


class Appearance:
    def __init__(self, files: Files, image: Image) -> None:
        self._image, self._dino = image, image.backend.load(files, "dino")
        self._pools: dict[tuple[int, ...], tuple[Buffer, Buffer]] = {}

    def look(self) -> None:
        """Encodes the image's frame, which the other calls then refer to."""
        self._image.feed(self._dino.inputs["image"])
        self._dino.run()

    def cells(self, output: str) -> np.ndarray:
        """By patch: unit "features" or "keys" (rows, columns, C), or the class token's "attention" (rows, columns)."""
        return self._dino.outputs[output].download()

    def pool(self, masks: np.ndarray) -> np.ndarray:
        """A unit vector (N, C) for each of masks (N, h, w), which span the frame; zero for an empty one."""
        backend, features = self._image.backend, self._dino.outputs["features"]
        if masks.shape not in self._pools:
            pooled_shape = len(masks), features.host.shape[-1]
            self._pools[masks.shape] = (
                backend.buffer(masks.shape, np.uint8),
                backend.buffer(pooled_shape, np.float32),
            )
        regions, pooled = self._pools[masks.shape]
        regions.upload(masks)
        _kernels.roi_pool(features.device, regions.device, pooled.device, backend.stream)
        vectors = pooled.download()
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def cover(self, masks: np.ndarray) -> np.ndarray:
        """(N, rows, columns): the share of each patch that each of masks (N, h, w) covers."""
        size = self._dino.outputs["attention"].host.shape[::-1]
        return np.stack([cover_of(mask, size) for mask in masks])
