"""Choosing the frames that SAM labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ocr_rt.episodes.footage import THUMBNAIL, Footage
from ocr_rt.episodes.source import evenly

FRAMES = 80  # in all, whatever the length of the sources
MAX_EPISODES = 20  # each begins with a search, and the tracker needs ten frames or so to follow one
_BURSTS, _BURST = 5, 8  # and frames in each
_CHANGED = 12  # grey levels
_MOST_COMPARED = 200  # episodes
_LAYOUT_BLUR = 5  # pixels of a thumbnail


@dataclass(frozen=True)
class Run:
    """Frames in the order in which they are tracked."""

    video: Footage
    frames: tuple[int, ...]
    from_reference: bool


def labelled(videos: Sequence[Footage], frames: int) -> list[Footage]:
    """Those that `frames` labels are spread over: the first, and then each that begins least like any so far."""
    wanted = min(MAX_EPISODES, max(1, frames // 10))
    if len(videos) <= wanted:
        return list(videos)
    candidates = [videos[index] for index in evenly(len(videos), _MOST_COMPARED)]
    layouts = _layouts(candidates)
    chosen, gaps = [0], np.full(len(candidates), np.inf)
    while len(chosen) < wanted:
        gaps = np.minimum(gaps, np.linalg.norm(layouts - layouts[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return [candidates[index] for index in sorted(chosen)]


def _layouts(videos: Sequence[Footage]) -> np.ndarray:
    """For each, where its first frame differs from the usual one. It is blurred, so that a thing which lies further
    off counts as more different."""
    firsts = np.array([cv2.resize(next(video.read([0])), THUMBNAIL, interpolation=cv2.INTER_AREA) for video in videos])
    unusual = np.abs(firsts - np.median(firsts, axis=0)).max(axis=3) > _CHANGED
    return np.array([cv2.GaussianBlur(each.astype(np.float32), (0, 0), _LAYOUT_BLUR).ravel() for each in unusual])


def schedule(
    videos: Sequence[Footage], reference_frame: int, frames: int = FRAMES, fixed: Collection[tuple[Footage, int]] = ()
) -> list[Run]:
    """The first video holds the reference frame, and is tracked from there in both directions. `fixed` frames are
    always among those chosen."""
    chosen = labelled(videos, frames)
    each = frames // len(chosen)
    chosen += dict.fromkeys(video for video, _ in fixed if video not in chosen)
    picks = [sorted({*_where_things_move(video, each), *(n for v, n in fixed if v == video)}) for video in chosen]
    later = (reference_frame, *(frame for frame in picks[0] if frame > reference_frame))
    earlier = (reference_frame, *(frame for frame in reversed(picks[0]) if frame < reference_frame))
    runs = [Run(chosen[0], later, True), *([Run(chosen[0], earlier, True)] if len(earlier) > 1 else [])]
    return runs + [Run(video, tuple(pick), False) for video, pick in zip(chosen[1:], picks[1:], strict=True)]


def bursts(video: Footage) -> list[range]:
    """A few short stretches where things move, in order and apart."""
    stretches = [range(0)]
    for pick in _where_things_move(video, 2 * _BURSTS + 1)[1::2] or [0]:
        start = max(stretches[-1].stop, min(pick, video.frames - _BURST))
        stretches.append(range(start, min(start + _BURST, video.frames)))
    return [stretch for stretch in stretches if stretch]


def _where_things_move(video: Footage, wanted: int) -> list[int]:
    """Frames at equal steps of change in the picture: dense where a tracker could lose hold, sparse in pauses."""
    changes, previous = list[float](), None
    for thumbnail in video.thumbnails():
        changes.append(0 if previous is None else (cv2.absdiff(thumbnail, previous) > _CHANGED).sum())
        previous = thumbnail
    if len(changes) <= wanted:
        return list(range(len(changes)))
    effort = np.sqrt(changes)
    travelled = np.cumsum(effort + 0.15 * effort.mean() + 1e-3)
    return np.unique(np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], wanted))).tolist()
