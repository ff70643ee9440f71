"""Record3D's recordings from an iPhone: .r3d files, packed or not, and the EXR + JPG export.

Whichever way the phone was held, its pictures are stored as for portrait, and its poses have OpenGL's axes in a world
whose y is up. Here the pictures are turned upright, and the poses have OpenCV's axes in a world whose z is up.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, ValidationError

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.level import levelled
from ocr_rt.episodes.pictures import decode
from ocr_rt.errors import SourceError, needs_extra
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame
from ocr_rt.perception.spec import Side
from ocr_rt.rig import Intrinsics, PoseVector
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.storage.files import ZIP_DAMAGE, replacing
from ocr_rt.storage.schema import Record, first_fault

_LAYOUTS = {"metadata": ("rgbd/{}.jpg", "rgbd/{}.depth"), "metadata.json": ("rgb/{}.jpg", "depth/{}.exr")}
_MAX_MEMBER_BYTES = 64 << 20
_Z_UP, _OPENGL = (
    Pose(np.zeros(3), np.array([np.sin(angle / 2), 0, 0, np.cos(angle / 2)])) for angle in (np.pi / 2, np.pi)
)


class _Metadata(Record):
    model_config = ConfigDict(extra="ignore")

    w: Side
    h: Side
    fps: Annotated[float, Field(gt=0, le=1000)]
    K: Annotated[list[float], Field(min_length=9, max_length=9)]  # by columns
    poses: tuple[PoseVector, ...] = ()  # the quaternion first
    perFrameIntrinsicCoeffs: tuple[tuple[PositiveFloat, PositiveFloat, float, float], ...] = ()
    frameTimestamps: tuple[float, ...] = ()
    simulatedTask: str | None = None


def is_record3d(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).is_file() and (path / files[0]).parent.is_dir() for name, files in _LAYOUTS.items())
    return path.suffix.lower() == ".r3d"


@dataclass(frozen=True)
class Record3D(Footage):
    metadata: _Metadata = field(compare=False)
    layout: tuple[str, str]  # of a picture's name and a depth map's
    turns: int  # of a quarter, anticlockwise, that bring a picture upright
    stored: Sequence[int] = field(compare=False)  # each frame's number in the file; a phone drops a few
    with_depths: frozenset[int] = field(compare=False)

    @classmethod
    def open(cls, path: Path) -> Record3D:
        with _members(path) as (names, read):
            index = next((name for name in _LAYOUTS if name in names), "metadata")
            try:
                metadata, layout = _Metadata.model_validate_json(read(index)), _LAYOUTS[index]
            except ValidationError as error:
                raise SourceError(f"{path}'s metadata cannot be read ({first_fault(error)}).") from error
        found = ((re.fullmatch(form.format("([0-9]{1,9})"), name) for name in names) for form in layout)
        stored, depths = (sorted(int(match[1]) for match in matches if match) for matches in found)
        if not stored or min(metadata.K[0], metadata.K[4]) <= 0:
            raise SourceError(f"{path} holds no picture, or no focal length. Export it again.")
        poses = np.reshape(metadata.poses, (-1, 7))
        if (np.abs(np.linalg.norm(poses[:, :4], axis=1) - 1) > 0.01).any():
            raise SourceError(f"{path} has poses whose quaternions are not of unit length. Export it again.")
        from scipy.spatial.transform import Rotation  # it takes a while to import, and every source imports this file

        right, up, _ = Rotation.from_quat(poses[:, :4]).as_matrix()[:, 1].mean(axis=0) if len(poses) else (0, 1, 0)
        turns = int(np.argmax([up, right, -up, -right]))
        width, height = (metadata.h, metadata.w) if turns % 2 else (metadata.w, metadata.h)
        period = np.median(np.diff(metadata.frameTimestamps)) if len(metadata.frameTimestamps) > 1 else 0
        fps = round(1 / period, 1) if 0.001 <= period <= 1 else metadata.fps  # which can be the rate that was asked for
        return cls(path, width, height, fps, len(stored), metadata, layout, turns, stored, frozenset(depths))

    @cached_property
    def checksum(self) -> str:
        with _members(self.path) as (_, read):
            pictures = [checksum(read(self.layout[0].format(number))) for number in self.stored]
        return fingerprint(pictures, self.metadata)

    @cached_property
    def depth_checksum(self) -> str:
        with _members(self.path) as (_, read):
            return fingerprint([checksum(read(self.layout[1].format(number))) for number in sorted(self.with_depths)])

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        with _members(self.path) as (_, read):
            for number in map(self.stored.__getitem__, numbers):
                rgb = decode(f"{self.path}: {(name := self.layout[0].format(number))}", read(name))
                if rgb.shape[:2] != (self.metadata.h, self.metadata.w):
                    raise SourceError(
                        f"{self.path}: {name} is {rgb.shape[1]}x{rgb.shape[0]}, and its metadata says "
                        f"{self.metadata.w}x{self.metadata.h}. It was rotated or resized. Use Record3D's own export."
                    )
                yield Frame(np.ascontiguousarray(np.rot90(rgb, self.turns)), time=(number - self.stored[0]) / self.fps)

    def with_depth(self, numbers: Iterable[int]) -> Iterator[Frame]:
        poses = self.metadata.poses
        if not self.with_depths:
            raise SourceError(f"{self.path} holds no depth. Export it again, as .r3d or as EXR + JPG.")
        if lacking := [n for n in self.stored if n not in self.with_depths or 0 < len(poses) <= n]:
            raise SourceError(
                f"{self.path} has {self.frames} pictures, {len(self.with_depths)} depth maps and {len(poses)} poses: "
                f"picture {lacking[0]} lacks its own. Export it again."
            )
        if len(set(poses)) > 1:
            return self._measured(list(numbers))
        return levelled(self.path, next(self._measured([0])), self._measured(list(numbers)))

    def _measured(self, numbers: Sequence[int]) -> Iterator[Frame]:
        with _members(self.path) as (_, read):
            for number, frame in zip((self.stored[n] for n in numbers), self.frames_at(numbers), strict=True):
                small = self._depth(name := self.layout[1].format(number), read(name))
                depth = cv2.resize(
                    np.rot90(small, self.turns), frame.rgb.shape[1::-1], None, 0, 0, cv2.INTER_NEAREST_EXACT
                )
                yield replace(frame, depth=depth, lens=self._lens(number), base_from_camera=self._pose(number))

    def _depth(self, name: str, data: bytes) -> np.ndarray:
        with needs_extra("phone"):
            import lzfse
            import OpenEXR
        try:
            if name.endswith(".exr"):
                channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
                depth = channels.get("R", next(iter(channels.values()))).pixels.astype(np.float32)
            else:
                values = np.frombuffer(lzfse.decompress(data), np.float32)
                depth = values.reshape(round((values.size * self.metadata.h / self.metadata.w) ** 0.5), -1)
            if abs(depth.shape[0] * self.metadata.w / (depth.shape[1] * self.metadata.h) - 1) > 0.02:
                raise ValueError("it is rotated, or of other proportions than the picture")
        except Exception as error:  # each decoder has errors of its own
            raise SourceError(f"{self.path}: {name} cannot be read as depth ({error}). Export it again.") from error
        return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(0))

    def _lens(self, number: int) -> Intrinsics:
        each = self.metadata.perFrameIntrinsicCoeffs
        matrix = self.metadata.K
        width = self.metadata.w
        height = self.metadata.h
        fx, fy, cx, cy = each[number] if number < len(each) else (matrix[0], matrix[4], matrix[6], matrix[7])
        for _ in range(self.turns):
            fx, fy, cx, cy, width, height = fy, fx, cy, width - 1 - cx, height, width
        return Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy)

    def _pose(self, number: int) -> Pose | None:
        if not self.metadata.poses:
            return None
        return _Z_UP * Pose.from_vector(np.roll(self.metadata.poses[number], 3)) * _OPENGL * _rolled(self.turns)


def _rolled(turns: int) -> Pose:
    return Pose(np.zeros(3), np.array([0, 0, np.sin(turns * np.pi / 4), np.cos(turns * np.pi / 4)]))


@contextmanager
def _members(path: Path) -> Iterator[tuple[list[str], Callable[[str], bytes]]]:
    """Their names, and a function that reads one."""

    def read(name: str) -> bytes:
        with archive.open(name) if archive else (path / name).open("rb") as member:
            if len(data := member.read(_MAX_MEMBER_BYTES + 1)) > _MAX_MEMBER_BYTES:
                raise SourceError(f"{path}: {name} is over {_MAX_MEMBER_BYTES >> 20} MiB, which is the limit.")
            return data

    try:
        if archive := None if path.is_dir() else zipfile.ZipFile(path):
            with archive:
                yield archive.namelist(), read
        else:
            yield [each.relative_to(path).as_posix() for glob in ("*", "*/*") for each in path.glob(glob)], read
    except ZIP_DAMAGE as error:
        raise SourceError(f"{path} cannot be read as a Record3D recording ({error}). Copy it again.") from error


def write_r3d(path: Path, frames: Iterable[Frame], fps: float, task: str) -> None:
    """For the simulator, whose phone is held in landscape. Depth may be smaller than the picture."""
    with needs_extra("phone"):
        import lzfse

    y_up, poses = Pose(np.zeros(3), _Z_UP.rotation.inv().as_quat()), []
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for number, frame in enumerate(frames):
            assert frame.depth is not None and frame.lens and frame.base_from_camera
            rgb, depth, lens = np.rot90(frame.rgb, -1), np.rot90(frame.depth, -1), frame.lens
            rounded = depth.astype(np.float16).astype(np.float32)  # as a phone's is
            for form, data in zip(
                _LAYOUTS["metadata"],
                (
                    cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 90))[1],
                    lzfse.compress(rounded.tobytes()),
                ),
                strict=True,
            ):
                archive.writestr(zipfile.ZipInfo(form.format(number)), bytes(data))
            poses.append(np.roll((y_up * frame.base_from_camera * _rolled(-1) * _OPENGL).vector, -3).tolist())
        matrix = [lens.fy, 0, 0, 0, lens.fx, 0, rgb.shape[1] - 1 - lens.cy, lens.cx, 1]
        sizes = dict(zip(("h", "w", "dh", "dw"), (*rgb.shape[:2], *depth.shape), strict=True))
        metadata = sizes | {"fps": fps, "K": matrix, "poses": poses, "simulatedTask": task}
        archive.writestr(zipfile.ZipInfo("metadata"), json.dumps(metadata))
