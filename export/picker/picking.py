"""What the page asks for: frames to scrub through, and SAM's masks for the clicks so far."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import evenly
from ocr_rt.errors import UsageError
from ocr_rt.perception.image import Image
from ocr_rt.perception.overlay import draw
from ocr_rt.perception.sam import Sam
from ocr_rt.perception.slots import masks_of
from ocr_rt.terminal.output import progress

from ..pretrained_graphs import sam_graphs
from ..teaching.labelling import shrunk, teaching_backend
from ..teaching.prompts import Masks, parse_prompts, segment
from .rounds import Round

_PREVIEWS = 300  # frames that are kept to scrub through


@dataclass(frozen=True)
class Drawing:
    jpeg: bytes
    corners: list[tuple[float, float]]  # of each mask's box, as shares of the picture: the page writes its name there


class Picking:
    """Its methods may be called from any thread. SAM has one of its own, and sees the frames as `teach` will."""

    def __init__(self, footage: Footage, first: int, round: Round | None = None) -> None:
        self.footage, self.first, self.round = footage, first, round or Round()
        self.next_round: Round | None = None
        self.previews = sorted({first, *evenly(footage.frames, _PREVIEWS)})
        self.done = threading.Event()
        self.result: tuple[list[str], int] | None = None
        self._worker, self._confirming = ThreadPoolExecutor(1), threading.Lock()
        self._wanted, self._shown, self._masks = first, -1, Masks()
        self._read = lru_cache(maxsize=4)(lambda frame: next(footage.read([frame])))

    def prepare(self, sam: Path) -> None:
        """Before anything is asked."""
        footage = self.footage
        graphs = sam_graphs(sam, footage.height, footage.width)

        def load() -> None:
            self._image = Image(teaching_backend(), footage.height, footage.width)
            self._sam = Sam(graphs, self._image)

        self._worker.submit(load).result()
        self._worker.submit(self._look, self.first)
        pictures = progress(footage.read(self.previews), "Reading frames", len(self.previews))
        self._pictures = {number: _jpeg(shrunk(rgb)) for number, rgb in zip(self.previews, pictures, strict=True)}

    def picture(self, frame: int) -> bytes:
        return self._pictures.get(frame) or _jpeg(shrunk(self._read(self._existing(frame))))

    def look(self, frame: int) -> None:
        """The slow part, which the page asks for as soon as the user stops scrubbing."""
        self._wanted = self._existing(frame)
        self._worker.submit(self._look, frame).result()

    def masks(self, frame: int, objects: Sequence[str]) -> Drawing:
        """Each object is as --object takes it."""
        self._wanted, prompts = self._existing(frame), parse_prompts(objects, self.footage.width, self.footage.height)
        if any(prompt.words for prompt in prompts):
            raise UsageError("The picker takes clicks, and no words.")

        def drawn() -> Drawing:
            self._look(frame)
            if self._shown != frame:
                raise UsageError("Another frame has been chosen meanwhile.")
            labels = segment(self._sam, prompts, self.footage.height, self.footage.width, self._masks)
            boxes = [cv2.boundingRect(mask.view(np.uint8)) for mask in masks_of(labels, len(prompts))]
            corners = [(x / self.footage.width, y / self.footage.height) for x, y, _, _ in boxes]
            return Drawing(_jpeg(draw(shrunk(self._image.rgb.host), shrunk(labels), [""] * len(prompts))), corners)

        return self._worker.submit(drawn).result()

    def confirm(self, frame: int, objects: Sequence[str]) -> None:
        with self._confirming:
            if self.result:
                raise UsageError("Other picks have been confirmed, on another page.")
            self.masks(frame, objects)
            prompts = parse_prompts(objects, self.footage.width, self.footage.height)
            self.next_round = self.round.after([prompt.name for prompt in prompts])
            self.result = list(objects), frame

    def close(self) -> None:
        """It waits for SAM to finish the frame that it is looking at."""
        self._worker.shutdown(cancel_futures=True)

    def _existing(self, frame: int) -> int:
        if not 0 <= frame < self.footage.frames:
            raise UsageError(f"There is no frame {frame}. They run from 0 to {self.footage.frames - 1}.")
        return frame

    def _look(self, frame: int) -> None:
        if frame == self._wanted != self._shown:
            self._image.show(self._read(frame))
            self._sam.look()
            self._shown, self._masks = frame, Masks()


def _jpeg(rgb: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()
