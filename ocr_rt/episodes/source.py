"""A SOURCE: a video or a recording, as a list of episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ocr_rt.episodes.recording import VIDEO_PATH, Recording
from ocr_rt.episodes.video import Video
from ocr_rt.errors import SourceError
from ocr_rt.terminal import say


@dataclass(frozen=True)
class Source:
    path: Path
    episodes: Mapping[int, Video]  # those that can be read, by index; never empty
    recording: Recording | None

    @property
    def first(self) -> Video:
        return next(iter(self.episodes.values()))

    @property
    def camera(self) -> str:
        return self.recording.setup.rig.camera.name if self.recording else "camera"


def open_source(path: Path) -> Source:
    if not path.exists():
        raise SourceError(f"{path} does not exist. Give a video file, or a folder that `ocr-rt record` wrote.")
    if not path.is_dir():
        return Source(path, {0: Video.open(path)}, None)
    recording, episodes = Recording.open(path), {}
    for index in range(recording.episodes):
        try:
            episodes[index] = Video.open(recording.path(VIDEO_PATH, index))
        except SourceError as error:
            say(f"Leaving out episode {index}. {error}")
    if not episodes:
        raise SourceError(f"{path} holds no episode that can be read. Add some with `ocr-rt record`.")
    return Source(path, episodes, recording)


def number_episodes(sources: Sequence[Source]) -> dict[int, Video]:
    """The numbers run on from one source to the next."""
    episodes, offset = dict[int, Video](), 0
    for source in sources:
        episodes |= {offset + index: video for index, video in source.episodes.items()}
        offset += source.recording.episodes if source.recording else 1
    return episodes


def evenly(count: int, wanted: int) -> list[int]:
    """At most `wanted` of range(count), evenly spaced."""
    return np.unique(np.linspace(0, count - 1, min(wanted, count)).round().astype(int)).tolist()


def sample_frames(videos: Sequence[Video], count: int) -> list[np.ndarray]:
    """Frames at even steps through all the videos, end to end."""
    ends = np.cumsum([video.frames for video in videos])
    picks, frames = np.array(evenly(ends[-1], count)), list[np.ndarray]()
    for video, end in zip(videos, ends, strict=True):
        start = end - video.frames
        frames += video.read(picks[(start <= picks) & (picks < end)] - start)
    return frames
