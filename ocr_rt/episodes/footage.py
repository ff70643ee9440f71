"""One camera's frames in one episode, however they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from ocr_rt.errors import SourceError
from ocr_rt.observation import MAX_SIDE, Frame
from ocr_rt.storage.checksums import file_checksum, fingerprint

T = TypeVar("T")

THUMBNAIL = 80, 60


@dataclass(frozen=True)
class Depth:
    """Stored apart from the colour frames."""

    path: Path
    meaning: object  # whatever else than that file decides its values
    read: Callable[[Iterable[int]], Iterator[np.ndarray]] = field(compare=False)  # float32 (H, W), in metres


@dataclass(frozen=True)
class Footage(ABC):
    path: Path
    width: int
    height: int
    fps: float
    frames: int
    depth: Depth | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def checksum(self) -> str:
        """Of its content, whatever its name."""

    @property
    def depth_checksum(self) -> str:
        """Of whatever `with_depth` reads that `checksum` leaves out."""
        if self.depth is None or not self.depth.path.exists():
            return ""
        return fingerprint(file_checksum(self.depth.path), self.depth.meaning)

    @abstractmethod
    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """The frames with these increasing numbers. Their times are seconds since the first."""

    def with_depth(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Likewise with their depth, and with the lens and the pose that the file knows."""
        if self.depth is None:
            raise SourceError(f"{self.path} holds no depth. Use a Record3D or RealSense recording, or `ocr-rt record`.")
        numbers = list(numbers)
        pairs = zip(self.frames_at(numbers), self.depth.read(numbers), strict=True)
        return (replace(frame, depth=depth) for frame, depth in pairs)

    def read(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        """Their pixels alone, each uint8 (H, W, 3)."""
        return (frame.rgb for frame in self.frames_at(numbers))

    def thumbnails(self) -> Iterator[np.ndarray]:
        """Every frame, small and grey."""
        for rgb in self.read(range(self.frames)):
            yield cv2.cvtColor(cv2.resize(rgb, THUMBNAIL, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)


def pick(path: Path, timed: Iterable[tuple[float, T]], numbers: Iterable[int]) -> Iterator[tuple[float, T]]:
    """Those with these increasing numbers, with their times since the first of all."""
    items, first = enumerate(timed), 0.0
    for wanted in numbers:
        for number, (time, item) in items:
            first = first if number else time
            if number == wanted:
                yield time - first, item
                break
        else:
            raise SourceError(f"{path} cannot be read: frame {wanted} cannot be decoded. Copy it again.")


def require_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise SourceError(f"{path} is {width}x{height}, and the limit is {MAX_SIDE} pixels a side. Scale it down.")
