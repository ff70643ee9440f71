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

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
_DARKEST = 16  # of 255: a picture with no brighter value is black to the eye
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
        first = next(load([0]))
        height, width = decode(*first).shape[:2]
        _require_opaque(*first)
        require_size(path, width, height)
        return cls(path, width, height, fps, frames, load, key)

    @classmethod
    def in_folder(cls, folder: Path, fps: float = FPS) -> Pictures:
        """Or the one picture that it is."""
        files = files_in(folder, SUFFIXES) if folder.is_dir() else [folder]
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
    """uint8 (H, W, 3), upright. Depth, masks and raw values are refused: they would come out black."""
    stored = decode_values(name, data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    is_grey, is_deep = stored.ndim == 2, stored.dtype != np.uint8
    if is_deep and (is_grey or stored.dtype != np.uint16):
        raise _no_colour_frame(name, f"it holds {stored.dtype} values, as depth does")
    picture = (stored >> 8).astype(np.uint8) if is_deep else stored
    if (is_grey or is_deep) and stored.any() and picture.max() < _DARKEST:
        raise _no_colour_frame(name, f"its values reach only {stored.max()}, so it would come out black")
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB if is_grey else cv2.COLOR_BGR2RGB)


def decode_values(name: str, data: bytes, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    stored = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if stored is None and name.lower().endswith((".heic", ".heif", ".avif")):
        raise SourceError(f"{name} is a HEIF or AVIF photo, which cannot be read. Export it as a JPEG.")
    if stored is None:
        raise SourceError(f"{name} cannot be read as a picture. Copy it again, or remove it.")
    return stored


def _require_opaque(name: str, data: bytes) -> None:
    stored = decode_values(name, data)
    if stored.shape[2:] == (4,) and not stored[..., 3].all():
        raise _no_colour_frame(name, "parts of it are transparent")


def _no_colour_frame(name: str, cause: str) -> SourceError:
    return SourceError(f"{name} is no colour frame: {cause}. Keep a camera's colour frames in a folder of their own.")
