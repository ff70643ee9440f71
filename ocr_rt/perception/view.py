"""The slot encoder: one camera's frame on its way to where and what, in buffers on the back end's device."""

import numpy as np

from ocr_rt import _kernels
from ocr_rt.engines.backend import Backend, Buffer
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.distilled import Distilled
from ocr_rt.perception.image import Image
from ocr_rt.perception.locator import open_locator
from ocr_rt.perception.slots import Slots
from ocr_rt.perception.spec import PerceptionSpec


class View:
    """Unless it `describes`, the describer is never loaded, and its slots' vectors have no values."""

    def __init__(self, files: Files, spec: PerceptionSpec, camera: str, backend: Backend, describes: bool) -> None:
        width, height = spec.size_of(camera)
        self.image, self._names = Image(backend, height, width), spec.objects
        self._locator = open_locator(spec.locator, files, self.image)
        self.describer = Describer(files, self.image, spec.what_normalisation) if describes else None
        self.time = 0.0  # of the frame

    def use(self, rgb: Buffer, labels: Buffer, where: Buffer, skew: Buffer, looks: Buffer | None) -> None:
        self.image.rgb, self.image.labels = rgb, labels
        self._where, self._skew, self._looks = where, skew, looks

    def locate(self) -> None:
        self._locator.locate()
        _kernels.measure_labels(
            self.image.labels.device, self._where.device, self._skew.device, self.image.backend.stream
        )

    def pool(self) -> None:
        """The looks of what it has located, if its student has a head for them."""
        if self._looks is not None:
            assert isinstance(self._locator, Distilled)
            self._locator.pool(self._looks)

    @property
    def visible(self) -> np.ndarray:
        return self._where.host[:, -1] > 0

    def slots(self) -> Slots:
        """Once the buffers have been fetched. They are copied."""
        vectors = self.describer.vectors.host if self.describer else np.zeros((len(self._names) + 1, 0), np.float32)
        looks = None if self._looks is None else self._looks.host.copy()
        return Slots(self._names, self.image.labels.host.copy(), self._where.host.copy(), vectors.copy(), looks)

    def reset(self) -> None:
        self._locator.reset()
        if self.describer:
            self.describer.reset()
