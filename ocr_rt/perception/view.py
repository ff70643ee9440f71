"""One camera's frame on its way to slots, in buffers on the back end's device."""

import numpy as np

from ocr_rt import _kernels
from ocr_rt.engines.backend import Backend, Buffer
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.locator import open_locator
from ocr_rt.perception.slots import Slots
from ocr_rt.perception.spec import PerceptionSpec


class View:
    def __init__(self, files: Files, spec: PerceptionSpec, backend: Backend) -> None:
        self.image, self._names = Image(backend, spec.height, spec.width), spec.objects
        self._locator = open_locator(spec.locator, files, self.image)
        self.describer = Describer(files, self.image, spec.what_normalisation)
        self.time = 0.0  # of the frame

    def use(self, rgb: Buffer, labels: Buffer, where: Buffer, vectors: Buffer) -> None:
        self.image.rgb, self.image.labels, self._where = rgb, labels, where
        self.describer.write_to(vectors)

    def locate(self) -> None:
        self._locator.locate()
        _kernels.measure_labels(self.image.labels.device, self._where.device, self.image.backend.stream)

    def describe(self) -> None:
        self.describer.describe(self._where.host[:, -1] > 0, self.time)

    def slots(self) -> Slots:
        """Once the buffers have been fetched. They are copied."""
        buffers = self.image.labels, self._where, self.describer.vectors
        return Slots(self._names, *(np.copy(buffer.host) for buffer in buffers))

    def reset(self) -> None:
        self._locator.reset()
        self.describer.reset()
