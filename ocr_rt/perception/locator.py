"""The interface of a locator, and the three by name."""

from typing import Protocol

from ocr_rt.engines.graphs import Files
from ocr_rt.errors import needs_extra
from ocr_rt.perception.distilled import Distilled
from ocr_rt.perception.image import Image


class Locator(Protocol):
    def locate(self) -> None:
        """Sets the labels of its image from the image's frame."""

    def reset(self) -> None:
        """Forgets earlier frames."""


def open_locator(kind: str, files: Files, image: Image) -> Locator:
    if kind == "distilled":
        return Distilled(files, image)
    from ocr_rt.perception.detect import Detect

    if kind == "detect":
        return Detect.load(files, image)
    with needs_extra("teach"):
        from ocr_rt.perception.track import Track
    return Track(files, Detect.load(files, image))
