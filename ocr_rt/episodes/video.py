"""Reading and writing video files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from ocr_rt.episodes.display import as_shown, needs_tone_mapping
from ocr_rt.episodes.footage import THUMBNAIL, Footage, pick, require_size
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame
from ocr_rt.storage.checksums import file_checksum, fingerprint
from ocr_rt.storage.files import replacing

_MARK = "Made by ocr-rt"
_PHOTO_BRANDS = "heic", "heix", "mif1", "avif"  # FFmpeg gives one tile of these
_NEAREST, _ROUNDING = 0.501, 1e-5  # of a frame's time; and s


@dataclass(frozen=True)
class Video(Footage):
    """A whole file; or a part of one, whose frames are those at some `times`."""

    pixel_aspect: float = 1.0
    tone_mapped: bool = False
    part: float | str = 0.0  # tells apart those of one file
    times: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False)  # s, of each frame in the file

    @classmethod
    def open(cls, path: Path, may_be_depth: bool = False) -> Video:
        with _video_stream(path) as stream:
            if stream.container.metadata.get("major_brand", "").strip() in _PHOTO_BRANDS:
                raise SourceError(f"{path} is a HEIF or AVIF photo, which cannot be read. Export it as a JPEG.")
            require_size(path, stream.codec_context.width, stream.codec_context.height)
            fps, aspect = (
                float(stream.average_rate or stream.guessed_rate or 30),
                float(stream.sample_aspect_ratio or 1),
            )
            require_size(path, round(stream.codec_context.width * aspect), stream.codec_context.height)
            times = _frame_times(path, stream, fps)
        with _video_stream(path) as stream:
            if (first := next(stream.container.decode(stream), None)) is None:
                raise _unreadable(path, "it holds no frame")
            is_colour = not first.format.name.startswith("gray") or first.format.components[0].bits <= 8
            if not (is_colour or may_be_depth):
                raise SourceError(f"{path} has one channel of over 8 bits, as depth has. Give the colour video.")
            tone_mapped = needs_tone_mapping(path, stream.codec_context)
            height, width = as_shown(first, aspect, tone_mapped).shape[:2]
        return cls(path, width, height, fps, len(times), aspect, tone_mapped, times=times)

    def at(self, start: float, timestamps: np.ndarray, fps: float) -> Video:
        """The part that has the nearest frame to each of those seconds after `start`."""
        wanted = self.times[0] + start + timestamps
        numbers = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, wanted)
        missing = np.abs(self.times[numbers] - wanted) > _NEAREST / min(fps, self.fps)
        if missing.any():
            raise SourceError(f"{self.path} has no frame for {missing.sum()} of its table's {len(wanted)} rows.")
        is_regular = (np.diff(numbers) == 1).all() and not timestamps[0]
        part = start if is_regular else fingerprint(numbers.tolist())
        return replace(self, fps=fps, frames=len(numbers), part=part, times=self.times[numbers])

    @cached_property
    def checksum(self) -> str:
        status = self.path.stat()
        whole = _checksum(self.path, status.st_mtime_ns, status.st_size)
        return fingerprint(whole, self.part) if self.part else whole

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        chosen = pick(self.path, self._timed_frames(), numbers)
        return (Frame(as_shown(frame, self.pixel_aspect, self.tone_mapped), time=time) for time, frame in chosen)

    def values_at(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        """As they are stored, for a video that is not of colours."""
        return (frame.to_ndarray() for _, frame in pick(self.path, self._timed_frames(), numbers))

    def thumbnails(self) -> Iterator[np.ndarray]:
        for _, frame in islice(self._timed_frames(), self.frames):
            yield frame.reformat(*THUMBNAIL, "gray", interpolation="AREA").to_ndarray()

    def _timed_frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        with _video_stream(self.path) as stream:
            if not self.part:
                for number, frame in enumerate(stream.container.decode(stream)):
                    yield number / self.fps if frame.time is None else frame.time, frame
                return
            stream.container.seek(round(self.times[0] / stream.time_base), stream=stream)
            number = 0
            for frame in stream.container.decode(stream):
                while number < self.frames and self.times[number] <= frame.time + _ROUNDING:
                    yield frame.time, frame
                    number += 1
                if number == self.frames:
                    return


def _frame_times(path: Path, stream: Any, fps: float) -> np.ndarray:
    stamps, ticks = [], 0
    for packet in stream.container.demux(stream):
        if packet.size and not packet.is_discard:
            stamps.append(packet.pts)
        ticks = max(ticks, (packet.pts or packet.dts or 0) + (packet.duration or 0) - (stream.start_time or 0))
    # By time and not by count: a trimmed video's header still counts the frames that were cut.
    if len(stamps) < stream.frames and stream.duration and (stream.duration - ticks) * stream.time_base > 0.5:
        raise _unreadable(path, f"it is cut short, at {len(stamps)} of {stream.frames} frames")
    return np.arange(len(stamps)) / fps if None in stamps else np.sort(stamps) * float(stream.time_base)


@lru_cache(maxsize=16)
def _checksum(path: Path, *version: int) -> str:
    """Episodes can share a file."""
    return file_checksum(path)


def is_our_video(path: Path) -> bool:
    """Whether `write_video` made it."""
    with suppress(SourceError), _video_stream(path) as stream:
        return stream.container.metadata.get("comment") == _MARK
    return False


def _unreadable(path: Path, cause: str) -> SourceError:
    return SourceError(f"{path} cannot be read as a video: {cause}. Give a whole video file.")


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        # Local files only: a playlist must not make FFmpeg open a connection.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise _unreadable(path, "it has no video stream")
            yield container.streams.best("video")  # and not its cover picture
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
