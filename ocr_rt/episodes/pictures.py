"""Footage that is stored as one picture a frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.episodes.footage import Footage, require_size
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame
from ocr_rt.storage.checksums import checksum, fingerprint

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
FPS = 30.0  # pictures state no rate

Load = Callable[[Iterable[int]], Iterator[tuple[str, bytes]]]  # each picture's name and file


@dataclass(frozen=True)
class Pictures(Footage):
    load: Load = field(compare=False)
    key: str = ""  # tells apart those of one path

    @classmethod
    def open(cls, path: Path, frames: int, load: Load, fps: float = FPS, key: str = "") -> Pictures:
        if not frames:
            raise SourceError(f"{path} holds no picture.")
        height, width = decode(*next(load([0]))).shape[:2]
        require_size(path, width, height)
        return cls(path, width, height, fps, frames, load, key)

    @classmethod
    def in_folder(cls, folder: Path, fps: float = FPS) -> Pictures:
        files = files_in(folder, SUFFIXES)
        return cls.open(folder, len(files), partial(_load_files, files), fps)

    @cached_property
    def checksum(self) -> str:
        return fingerprint([checksum(data) for _, data in self.load(range(self.frames))])

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        numbers = list(numbers)
        for number, (name, data) in zip(numbers, self.load(numbers), strict=True):
            if (rgb := decode(name, data)).shape[:2] != (self.height, self.width):
                raise SourceError(
                    f"{name} is {rgb.shape[1]}x{rgb.shape[0]}, and the first picture is {self.width}x{self.height}. "
                    "Keep one camera's frames in a folder of their own."
                )
            yield Frame(rgb, time=number / self.fps)


def natural(path: Path) -> list[str | int]:
    """A key that sorts 2 before 10, in any letter case."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path).casefold()))]


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """In natural order. Hidden ones, such as those that macOS leaves, are not among them."""
    wanted = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes and path.is_file())
    return sorted(wanted, key=natural)


def _load_files(files: Sequence[Path], numbers: Iterable[int]) -> Iterator[tuple[str, bytes]]:
    return ((str(files[number]), files[number].read_bytes()) for number in numbers)


def decode(name: str, data: bytes) -> np.ndarray:
    rgb = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if rgb is None:
        raise SourceError(f"{name} cannot be read as a picture. Copy it again, or remove it.")
    return rgb
