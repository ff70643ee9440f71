"""The tool that a hand stands for: the point between its fingertips, through time."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.hand_track import hand_file, read_hand_track
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame

from .landmarks import FINGERS, KNUCKLES, MOST_HANDS, THUMB, WRIST, Hand, Landmarker

_DESPIKE, _SMOOTH = 0.25, 0.06  # s: a median's width, and a Gaussian's deviation
_LEAST_SEEN, _LONG_GAP = 0.5, 0.5  # s
_ANOTHER_HAND = 0.4  # m from where one was last seen
_SKIN = 0.01  # m from a joint to the surface that the sensor sees


@dataclass(frozen=True, eq=False)
class ToolTrack:
    positions: np.ndarray  # (T, 3), in the frame of the recording's odometry
    openings: np.ndarray  # (T), m
    first: int  # the frames between which the hand is seen
    last: int


def track_tool(footage: Footage, landmarker: Callable[[], Landmarker]) -> ToolTrack:
    """From the track that is stored beside the recording, or else from the landmark model. Of two hands, it is the one
    that moves about more."""
    stored = read_hand_track(path, footage.frames) if (path := hand_file(footage.path)).exists() else None
    tracks, latest = np.full((MOST_HANDS, footage.frames, 4), np.nan), np.full((MOST_HANDS, 3), np.nan)
    if stored is None:
        landmarker().reset()
    for number, frame in enumerate(footage.with_depth(range(footage.frames))):
        assert frame.base_from_camera is not None
        found = [measure_hand(hand, frame) for hand in landmarker()(frame.rgb)] if stored is None else stored[number]
        seen = np.reshape(found, (-1, 4))
        seen = seen[np.isfinite(seen[:, 0])]
        seen[:, :3] = frame.base_from_camera.apply(seen[:, :3])
        apart = np.nan_to_num(cdist(latest, seen[:, :3]), nan=_ANOTHER_HAND if stored is None else 1e9)
        which, order = linear_sum_assignment(apart)
        tracks[which, number], latest[which] = seen[order], seen[order, :3]
    rows = max(tracks, key=_travel)
    if np.isfinite(rows[:, 0]).sum() < max(2, _LEAST_SEEN * footage.fps):
        raise SourceError(f"No hand is in view in {footage.path}. Film it with its back or its palm in sight.")
    return bridged(rows, footage.fps)


def _travel(rows: np.ndarray) -> float:
    seen = rows[np.isfinite(rows[:, 0]), :3]
    return float(np.linalg.norm(seen - np.median(seen, axis=0), axis=1).sum()) if len(seen) else -1.0


def measure_hand(hand: Hand, frame: Frame) -> np.ndarray:
    """A row of a hand's track. The depth at a fingertip is often the background's, so the sensor gives the palm's, and
    the model how much further the fingertips are."""
    assert frame.depth is not None and frame.lens is not None
    palm, pixels = (np.vstack([(x[WRIST] + x[KNUCKLES]) / 2, x[KNUCKLES]]) for x in (hand.shape, hand.pixels))
    inside = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1)
    depths = frame.depth[tuple(pixels[inside].astype(int).T[::-1])]
    if not (depths > 0).any():
        return np.full(4, np.nan)
    middle, tips = np.median((depths - palm[inside, 2])[depths > 0]) + _SKIN, [THUMB, *FINGERS]
    thumb, *fingers = frame.lens.lift(hand.pixels[tips], middle + hand.shape[tips, 2])
    return np.append((thumb + np.mean(fingers, axis=0)) / 2, np.linalg.norm(thumb - np.mean(fingers, axis=0)))


def bridged(rows: np.ndarray, fps: float) -> ToolTrack:
    """Smoothed, and straight across where the hand is missed. The models lose a hand mostly as it closes on something,
    so one that is missed for long counts as closed."""
    frames, seen = np.arange(len(rows)), np.flatnonzero(np.isfinite(rows[:, 0]))
    width = 2 * round(_DESPIKE * fps / 2) + 1
    steady = median_filter(rows[seen], (width, 1), mode="nearest")
    filled = np.column_stack([np.interp(frames, seen, column) for column in steady.T])
    for before, after in pairwise(seen):
        filled[before + 1 : after, 3] *= after - before <= _LONG_GAP * fps
    smooth = gaussian_filter1d(filled, _SMOOTH * fps, axis=0, mode="nearest")
    return ToolTrack(smooth[:, :3], smooth[:, 3], int(seen[0]), int(seen[-1]))
