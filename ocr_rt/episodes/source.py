"""A SOURCE: a video or a recording, as a list of episodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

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
