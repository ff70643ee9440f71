"""Reading librealsense's own recordings, .bag and .db3."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ocr_rt.episodes.footage import Footage, pick, require_size
from ocr_rt.episodes.level import levelled
from ocr_rt.episodes.librealsense import Stream, rs
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame
from ocr_rt.storage.checksums import file_checksum

_POLL, _STALL = 0.1, 5.0  # s
_LAST_FRAMES = 0.5  # s for which they may still come after the end, on a busy machine


@dataclass(frozen=True)
class RealSenseFile(Footage):
    @classmethod
    def open(cls, path: Path) -> RealSenseFile:
        with playing(path) as stream:
            require_size(path, stream.colour.width(), stream.colour.height())
            if not (frames := sum(1 for _ in _sets(stream))):
                raise RuntimeError("it holds no frame")
            return cls(path, stream.colour.width(), stream.colour.height(), stream.colour.fps(), frames)

    @cached_property
    def checksum(self) -> str:
        return file_checksum(self.path)

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        with playing(self.path) as stream:
            timed = ((frames.get_color_frame().timestamp / 1000, frames) for frames in _sets(stream))
            for time, frames in pick(self.path, timed, numbers):
                yield replace(stream.frame(frames), time=time)

    def with_depth(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """The camera is taken to stand still."""
        with playing(self.path) as stream:
            if stream.depth_scale is None:
                return super().with_depth(numbers)
            lens = stream.spec("", "").intrinsics
        (first,) = self.frames_at([0])
        frames = (replace(frame, lens=lens) for frame in self.frames_at(numbers))
        return levelled(self.path, replace(first, lens=lens), frames)


def holds_depth(path: Path) -> bool:
    with playing(path) as stream:
        return stream.depth_scale is not None


@contextmanager
def playing(path: Path) -> Iterator[Stream]:
    try:
        (config := rs.config()).enable_device_from_file(str(path), repeat_playback=False)
        with closing(Stream(config)) as stream:
            yield stream
    except RuntimeError as error:
        raise SourceError(f"{path} cannot be read as a RealSense recording with colour: {error}") from error


def _sets(stream: Stream) -> Iterator[Any]:
    """The end of a file looks like a stall, but for its status. A set can repeat the last one's colour."""
    playback, waited, last, ended = stream.device.as_playback(), 0.0, None, False
    while waited < (_LAST_FRAMES if ended else _STALL):
        if (frames := stream.wait(_POLL)) is None:
            waited += _POLL
        elif (colour := frames.get_color_frame()) and colour.frame_number != last:
            waited, last = 0.0, colour.frame_number
            yield frames
        ended = playback.current_status() == rs.playback_status.stopped
