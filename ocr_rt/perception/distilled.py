"""The `distilled` locator: a small segmenter that SAM taught."""

from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import Image


class Distilled:
    def __init__(self, files: Files, image: Image) -> None:
        self._image, self._student = image, image.backend.load(files, "student")

    def locate(self) -> None:
        self._image.feed(self._student.inputs["image"])
        self._student.run()
        self._image.paint(self._student.outputs["scores"], snap=True)

    def reset(self) -> None:
        """Each frame stands alone."""
