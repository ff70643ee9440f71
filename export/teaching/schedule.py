"""Choosing the frames that SAM labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ocr_rt.episodes.video import Video

FRAMES = 200  # in all, whatever the length of the sources
MAX_EPISODES = 20  # each begins with a search, and the tracker needs ten frames or so to follow one
_CHANGED = 12  # grey levels


@dataclass(frozen=True)
class Run:
    """Frames in the order in which they are tracked."""

    video: Video
    frames: tuple[int, ...]
    from_reference: bool


def spread(count: int, wanted: int) -> list[int]:
    """At most `wanted` of range(count), evenly spaced."""
    return np.unique(np.linspace(0, count - 1, min(wanted, count)).round().astype(int)).tolist()


def schedule(videos: Sequence[Video], reference_frame: int, frames: int = FRAMES) -> list[Run]:
    """The first video holds the reference frame, and is tracked from there in both directions."""
    chosen = [videos[index] for index in spread(len(videos), min(MAX_EPISODES, max(1, frames // 10)))]
    picks = [_where_things_move(video, frames // len(chosen)) for video in chosen]
    later = (reference_frame, *(frame for frame in picks[0] if frame > reference_frame))
    earlier = (reference_frame, *(frame for frame in reversed(picks[0]) if frame < reference_frame))
    runs = [Run(chosen[0], later, True), *([Run(chosen[0], earlier, True)] if len(earlier) > 1 else [])]
    return runs + [Run(video, tuple(pick), False) for video, pick in zip(chosen[1:], picks[1:], strict=True)]


def _where_things_move(video: Video, wanted: int) -> list[int]:
    """Frames at equal steps of change in the picture: dense where a tracker could lose hold, sparse in pauses."""
    changes, previous = list[float](), None
    for _, frame in video.timed_frames():
        thumbnail = frame.reformat(80, 60, "gray", interpolation="AREA").to_ndarray()
        changes.append(0 if previous is None else (cv2.absdiff(thumbnail, previous) > _CHANGED).sum())
        previous = thumbnail
    if len(changes) <= wanted:
        return list(range(len(changes)))
    effort = np.sqrt(changes)
    travelled = np.cumsum(effort + 0.15 * effort.mean() + 1e-3)
    return np.unique(np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], wanted))).tolist()
