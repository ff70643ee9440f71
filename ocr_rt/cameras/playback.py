"""Footage, played as a camera would deliver it."""

from collections.abc import Iterable
from dataclasses import replace

from ocr_rt.cameras.live import Frames
from ocr_rt.control.clock import Clock
from ocr_rt.episodes.footage import Footage


def played(parts: Iterable[Footage], clock: Clock) -> Frames:
    """One after another. Each frame is exposed half a period early, so that a loop at the footage's own rate does not
    sit on the edge between two."""
    start = None
    for footage in parts:
        for frame in footage.frames_at(range(footage.frames)):
            if start is None:
                start = clock.now() - 0.5 / footage.fps
            exposure = start + (frame.time or 0.0)
            clock.sleep_until(exposure)
            yield replace(frame, time=exposure)
        start = exposure + 1 / footage.fps
    clock.sleep_until(exposure + 1 / footage.fps)
