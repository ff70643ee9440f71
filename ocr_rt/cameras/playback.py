"""Video, played as a camera would deliver it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from ocr_rt.cameras.live import Frames
from ocr_rt.episodes.footage import Footage


def played(
    videos: Iterable[Footage], now: Callable[[], float] = time.monotonic, sleep: Callable[[float], None] = time.sleep
) -> Frames:
    """One after another. Each frame is exposed half a period early, so that a loop at the video's own rate does not
    sit on the edge between two."""
    start = None
    for video in videos:
        for frame in video.frames_at(range(video.frames)):
            if start is None:
                start = now() - 0.5 / video.fps
            exposure = start + (frame.time or 0.0)
            sleep(max(0.0, exposure - now()))
            yield replace(frame, time=exposure)
        start = exposure + 1 / video.fps
    sleep(max(0.0, exposure + 1 / video.fps - now()))
