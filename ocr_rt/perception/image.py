"""The frame on the back end's device, and the one way in which networks are given it."""

from collections.abc import Callable

import numpy as np

from ocr_rt import _kernels
from ocr_rt.engines.backend import Backend, Buffer
from ocr_rt.perception.spec import Normalisation

Window = tuple[int, int, int, int]  # x0, y0, x1, y1

IMAGENET = Normalisation(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


class Image:
    """Holds the current frame, uint8 (H, W, 3), and its labels, uint8 (H, W): 0, or i for the i-th object."""

    def __init__(self, backend: Backend, height: int, width: int) -> None:
        self.backend = backend
        self._allocate(height, width)

    @property
    def height(self) -> int:
        return self.rgb.host.shape[0]

    @property
    def width(self) -> int:
        return self.rgb.host.shape[1]

    def show(self, rgb: np.ndarray) -> None:
        if rgb.shape[:2] != (self.height, self.width):
            self._allocate(*rgb.shape[:2])
        self.rgb.upload(rgb)

    def labelled(self, rgb: np.ndarray, locate: Callable[[], None]) -> np.ndarray:
        """Shows a frame, and returns a copy of the labels that `locate` gives it."""
        self.show(rgb)
        locate()
        return self.labels.download().copy()

    def feed(self, target: Buffer, scale: Normalisation = IMAGENET, window: Window | None = None) -> None:
        """Fills a network's input (N, 3, h, w): the whole frame first, then each object's pixels alone."""
        rgb, labels, stream = self.rgb.device, self.labels.device, self.backend.stream
        _kernels.masked_crop(rgb, labels, target.device, scale.mean, scale.std, 0, window, stream)

    def paint(self, scores: Buffer, snap: bool = False) -> None:
        """Sets the labels from float32 (objects + 1, h, w), the background first. Edges can `snap` to the frame's."""
        _kernels.paint_labels(scores.device, self.labels.device, self.rgb.device if snap else None, self.backend.stream)

    def _allocate(self, height: int, width: int) -> None:
        self.rgb = self.backend.buffer((height, width, 3), np.uint8)
        self.labels = self.backend.buffer((height, width), np.uint8)


def resize_input(rgb: np.ndarray, height: int, width: int, scale: Normalisation = IMAGENET) -> np.ndarray:
    """What `Image.feed` gives for the whole frame, on the host: float32 (1, 3, height, width)."""
    out = np.empty((1, 3, height, width), np.float32)
    _kernels.masked_crop(rgb, None, out, scale.mean, scale.std)
    return out
