"""A video played as a camera would deliver it."""

from ocr_rt.control.clock import Clock
from ocr_rt.episodes.video import Video, to_rgb
from ocr_rt.observation import Frame


class Playback:
    """Starts at the first call. Frames that nobody asked for in time are dropped."""

    def __init__(self, name: str, video: Video, clock: Clock) -> None:
        self.name, self._clock = name, clock
        self._period = 1 / video.fps
        self._frames = video.timed_frames()
        self._upcoming = next(self._frames, None)
        self._shown = self._upcoming
        self._start: float | None = None

    def newest(self) -> Frame | None:
        if self._start is None:
            self._start = self._clock.now()
        # Half a frame ahead, so that a loop at the video's own rate does not sit on the edge between two.
        now = self._clock.now() - self._start + self._period / 2
        while self._upcoming is not None and self._upcoming[0] <= now:
            self._shown, self._upcoming = self._upcoming, next(self._frames, None)
        if self._shown is None or (self._upcoming is None and now > self._shown[0] + self._period):
            return None
        return Frame(to_rgb(self._shown[1]), time=self._shown[0])
