"""What the page asks for: frames to scrub through, and SAM's masks for the clicks so far."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import evenly
from ocr_rt.errors import UsageError
from ocr_rt.perception.image import Image
from ocr_rt.perception.overlay import draw
from ocr_rt.perception.sam import Sam
from ocr_rt.terminal.output import progress

from ..pretrained_graphs import sam_graphs
from ..teaching.labelling import shrunk, teaching_backend
from ..teaching.prompts import Masks, parse_prompts, segment

_MOST_FRAMES = 300


class Picking:
    """Its methods may be called from any thread. SAM has one of its own, and sees the frames as `teach` will."""

    def __init__(self, footage: Footage, first: int, sam: Path) -> None:
        self.footage, self.first, self.numbers = footage, first, sorted({first, *evenly(footage.frames, _MOST_FRAMES)})
        graphs, self._worker = sam_graphs(sam, footage.height, footage.width), ThreadPoolExecutor(1)

        def load() -> None:
            self._image = Image(teaching_backend(), footage.height, footage.width)
            self._sam = Sam(graphs, self._image)

        self._worker.submit(load).result()
        self._wanted, self._shown, self._masks = first, -1, Masks()
        self._worker.submit(self._look, first)
        pictures = progress(footage.read(self.numbers), "Reading frames", len(self.numbers))
        self._pictures = {number: _jpeg(shrunk(rgb)) for number, rgb in zip(self.numbers, pictures, strict=True)}
        self.done = threading.Event()
        self.result: tuple[list[str], int] = [], first

    def picture(self, frame: int) -> bytes:
        return self._pictures[self._offered(frame)]

    def look(self, frame: int) -> None:
        """The slow part, which the page asks for as soon as the user stops scrubbing."""
        self._wanted = self._offered(frame)
        self._worker.submit(self._look, frame).result()

    def masks(self, frame: int, objects: Sequence[str]) -> bytes:
        """The frame with their masks, as a JPEG. Each is as --object takes it."""
        self._wanted, prompts = self._offered(frame), parse_prompts(objects, self.footage.width, self.footage.height)
        if any(prompt.words for prompt in prompts):
            raise UsageError("The picker takes clicks, and no words.")

        def drawn() -> bytes:
            self._look(frame)
            if self._shown != frame:
                raise UsageError("Another frame has been chosen meanwhile.")
            labels = segment(self._sam, prompts, self.footage.height, self.footage.width, self._masks)
            return _jpeg(draw(shrunk(self._image.rgb.host), shrunk(labels), [prompt.name for prompt in prompts]))

        return self._worker.submit(drawn).result()

    def confirm(self, frame: int, objects: Sequence[str]) -> None:
        self.masks(frame, objects)
        self.result = list(objects), frame

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _offered(self, frame: int) -> int:
        if frame not in self._pictures:
            raise UsageError(f"Frame {frame} is not among those shown.")
        return frame

    def _look(self, frame: int) -> None:
        if frame == self._wanted != self._shown:
            self._image.show(next(self.footage.read([frame])))
            self._sam.look()
            self._shown, self._masks = frame, Masks()


def _jpeg(rgb: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()
