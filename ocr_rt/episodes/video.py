"""Reading and writing video files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from ocr_rt.episodes.footage import THUMBNAIL, Footage, pick, require_size
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame
from ocr_rt.storage.checksums import file_checksum, fingerprint
from ocr_rt.storage.files import replacing

_MARK = "Made by ocr-rt"


@dataclass(frozen=True)
class Video(Footage):
    start: float = 0.0  # s into the file
    depth: tuple[Path, float] | None = None  # a video of it, and its metres a unit

    @classmethod
    def open(cls, path: Path) -> Video:
        with _video_stream(path) as stream:
            require_size(path, stream.codec_context.width, stream.codec_context.height)
            fps = float(stream.average_rate or stream.guessed_rate or 30)
            frames, ticks = 0, 0
            for packet in stream.container.demux(stream):
                frames += packet.size > 0 and not packet.is_discard
                ticks = max(ticks, (packet.pts or packet.dts or 0) + (packet.duration or 0) - (stream.start_time or 0))
            # By time and not by count: a trimmed video's header still counts the frames that were cut.
            if frames < stream.frames and stream.duration and (stream.duration - ticks) * stream.time_base > 0.5:
                raise _unreadable(path, f"it is cut short, at {frames} of {stream.frames} frames")
        with _video_stream(path) as stream:
            if (first := next(stream.container.decode(stream), None)) is None:
                raise _unreadable(path, "it holds no frame")
            height, width = to_rgb(first).shape[:2]
        return cls(path, width, height, fps, frames)

    @cached_property
    def checksum(self) -> str:
        status = self.path.stat()
        whole = _checksum(self.path, status.st_mtime_ns, status.st_size)
        return fingerprint(whole, self.start) if self.start else whole

    @property
    def depth_checksum(self) -> str:
        if self.depth is None or not self.depth[0].exists():
            return ""
        path, scale = self.depth
        return fingerprint(file_checksum(path), scale)

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        return (Frame(to_rgb(frame), time=time) for time, frame in pick(self.path, self._timed_frames(), numbers))

    def with_depth(self, numbers: Iterable[int]) -> Iterator[Frame]:
        if self.depth is None:
            yield from super().with_depth(numbers)
            return
        numbers, (path, scale) = list(numbers), self.depth
        with _video_stream(path) as stream:
            maps = pick(path, ((0.0, each) for each in stream.container.decode(stream)), numbers)
            for frame, (_, depth) in zip(self.frames_at(numbers), maps, strict=True):
                yield replace(frame, depth=depth.to_ndarray() * np.float32(scale))

    def thumbnails(self) -> Iterator[np.ndarray]:
        for _, frame in islice(self._timed_frames(), self.frames):
            yield frame.reformat(*THUMBNAIL, "gray", interpolation="AREA").to_ndarray()

    def _timed_frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        with _video_stream(self.path) as stream:
            frames = stream.container.decode(stream)
            if self.start:
                stream.container.seek(int((self.start + 0.5 / self.fps) / stream.time_base), stream=stream)
                frames = dropwhile(lambda frame: frame.time < self.start - 0.5 / self.fps, frames)
            for number, frame in enumerate(frames):
                yield number / self.fps if frame.time is None else frame.time, frame


@lru_cache(maxsize=16)
def _checksum(path: Path, *version: int) -> str:
    """Episodes can share a file."""
    return file_checksum(path)


def is_our_video(path: Path) -> bool:
    """Whether `write_video` made it."""
    with suppress(SourceError), _video_stream(path) as stream:
        return stream.container.metadata.get("comment") == _MARK
    return False


def to_rgb(frame: av.VideoFrame) -> np.ndarray:
    """uint8 (H, W, 3), upright."""
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


def _unreadable(path: Path, cause: str) -> SourceError:
    return SourceError(f"{path} cannot be read as a video: {cause}. Give a whole video file.")


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        # Local files only: a playlist must not make FFmpeg open a connection.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise _unreadable(path, "it has no video stream")
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise _unreadable(path, str(error.strerror).lower()) from error


@dataclass(frozen=True)
class Encoding:
    container: str
    codec: str
    given: str  # the pixel format of the arrays
    stored: str
    options: dict[str, str]


COLOUR = Encoding("mp4", "libx264", "rgb24", "yuv420p", {"crf": "18", "preset": "veryfast", "g": "30"})
PREVIEW = Encoding("mp4", "libx264", "rgb24", "yuv420p", {"crf": "26", "preset": "ultrafast"})
DEPTH = Encoding("matroska", "ffv1", "gray16le", "gray16le", {})  # lossless


class VideoWriter:
    def __init__(self, container: Any, fps: float, encoding: Encoding) -> None:
        rate = Fraction(fps).limit_denominator(1001)
        self._container, self._encoding, self._started = container, encoding, False
        self._stream = container.add_stream(encoding.codec, rate=rate, options=encoding.options)

    def add(self, image: np.ndarray) -> None:
        if not self._started:
            height, width = image.shape[:2]
            if self._encoding.stored == "yuv420p":  # which has no odd sizes
                height, width = height + height % 2, width + width % 2
            codec = self._stream.codec_context
            codec.height, codec.width, codec.pix_fmt = height, width, self._encoding.stored
            self._started = True
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(image, self._encoding.given)))

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def write_video(path: Path, fps: float, encoding: Encoding) -> Iterator[VideoWriter]:
    """The file appears when the block ends without an error."""
    with replacing(path) as partial, av.open(str(partial.absolute()), "w", encoding.container) as container:
        container.metadata["comment"] = _MARK
        writer = VideoWriter(container, fps, encoding)
        yield writer
        writer.flush()
