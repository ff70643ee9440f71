"""When a hand grasps and when it lets go.

A person pauses for both. What the objects do next says which it was: the gap between real fingers hardly changes, so it
decides only where the object is hidden.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import find_objects, label

from ocr_rt.perception.cloud import distances

from .tool import ToolTrack

_SLOW, _STILL = 0.3, 0.06  # a pause is under that share of the hand's brisk speed, or that many m/s
_NEAR = 0.06  # m from an object's points, within which fingers can hold it
_MOVED = 0.035  # m, of an object's middle
_AWAY = 0.08  # m from a pause
_WINDOW, _LEAST_CHANGE = 0.4, 0.012  # s on each side of a pause; and m of the fingers' gap


@dataclass(frozen=True)
class _Pause:
    first: int
    slowest: int
    gap_before: float  # m between the fingers
    gap_after: float
    afterwards: range  # from when the hand is away, to its next pause


def find_grasps(track: ToolTrack, fps: float, clouds: np.ndarray, visible: np.ndarray) -> list[int]:
    """The frames of a grasp, its release, the next grasp and so on; from clouds (T, k, P, 4) and visible (T, k)."""
    gaps = np.array([distances(cloud, position) for cloud, position in zip(clouds, track.positions, strict=True)])
    middles, events, held = clouds[..., :3].mean(axis=2), list[int](), None
    for pause in _pauses(track, fps):
        before = distances(clouds[pause.first], track.positions[pause.slowest])
        thing = int(before.argmin()) if held is None else held
        seen = [frame for frame in pause.afterwards if visible[frame, thing]]
        if held is None:
            moved = np.linalg.norm(middles[seen, thing] - middles[pause.first, thing], axis=1) > _MOVED
            closed = pause.gap_after < pause.gap_before - _LEAST_CHANGE
            if before[thing] < _NEAR and (moved.mean() > 0.5 if seen else closed):
                events, held = [*events, pause.slowest], thing
        else:
            opened = pause.gap_after > np.median(track.openings[events[-1] : pause.first]) + _LEAST_CHANGE
            if gaps[seen[-1], thing] > min(_NEAR, before[thing] + _MOVED) if seen else opened:
                events, held = [*events, pause.slowest], None
    return events


def _pauses(track: ToolTrack, fps: float) -> list[_Pause]:
    """Those that lie near one another are one."""
    positions, openings, reach = track.positions, track.openings, max(1, round(_WINDOW * fps))
    speeds, runs = fps * np.linalg.norm(np.gradient(positions, axis=0), axis=1), list[slice]()
    for (run,) in find_objects(label(speeds < max(_STILL, _SLOW * np.quantile(speeds, 0.9)))[0]):
        if runs and np.ptp(positions[runs[-1].stop - 1 : run.start + 1], axis=0).max() < _MOVED:
            run = slice(runs.pop().start, run.stop)
        runs.append(run)
    pauses = []
    for run, following in zip(runs, [*(each.start for each in runs[1:]), track.last], strict=False):
        if run.start > track.first:
            slowest = run.start + int(speeds[run].argmin())
            away = (
                t for t in range(slowest, following + 1) if np.linalg.norm(positions[t] - positions[slowest]) > _AWAY
            )
            before, after = openings[: run.start + 1][-reach:].mean(), openings[run.stop - 1 :][:reach].mean()
            pauses.append(_Pause(run.start, slowest, before, after, range(next(away, following + 1), following + 1)))
    return pauses
