"""The `distilled` locator: a small segmenter that SAM taught."""

from ocr_rt import _kernels
from ocr_rt.engines.backend import Buffer
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import Image


class Distilled:
    def __init__(self, files: Files, image: Image) -> None:
        self._image, self._student = image, image.backend.load(files, "student")

    def locate(self) -> None:
        self._image.feed(self._student.inputs["image"])
        self._student.run()
        self._image.paint(self._student.outputs["scores"], snap=True)

    def pool(self, looks: Buffer) -> None:
        """Fills `looks`, float32 (k, LOOK), with the mean of its head's map under each of the latest masks."""
        features, image = self._student.outputs["features"], self._image
        _kernels.roi_pool_labels(features.device, image.labels.device, looks.device, image.backend.stream)

    def reset(self) -> None:
        """Each frame stands alone."""
