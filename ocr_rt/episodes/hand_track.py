"""A hand's track, stored beside a recording in place of what the landmark model would find.

A track is float (T, 4): the point between the fingertips, in the upright camera's frame, and the gap between thumb and
fingers; in metres, and NaN where the hand is missed.
"""

from pathlib import Path

import numpy as np

from ocr_rt.errors import SourceError
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.typed_numbers import number, require_metres
from ocr_rt.storage.typed_tables import read_rows

_COLUMNS = "frame", "x", "y", "z", "opening"
_FURTHEST = 10.0  # m
_OPENINGS = -0.03, 0.25  # m; a tracker's noise can take closed fingers below zero


def hand_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.hand.csv")


def write_hand_track(path: Path, track: np.ndarray) -> None:
    rows = (f"{frame}," + ",".join(f"{x:.4f}" for x in row) for frame, row in enumerate(track) if np.isfinite(row[0]))
    write_bytes(path, "\n".join([",".join(_COLUMNS), *rows, ""]).encode())


def read_hand_track(path: Path, frames: int) -> np.ndarray:
    track, listed = np.full((frames, 4), np.nan), set()
    for line, row in read_rows(path, _COLUMNS):
        try:
            frame = frame_number(row["frame"], frames)
            if frame in listed:
                raise ValueError(f"frame {frame} is there twice")
            listed.add(frame)
            cells = [row[name] for name in _COLUMNS[1:]]
            if any(cell.lower() not in ("", "nan") for cell in cells):
                track[frame] = _possible(list(map(number, cells)))
        except ValueError as error:
            raise SourceError(f"{path}, line {line}: {error}.") from error
    return track


def _possible(values: list[float]) -> list[float]:
    require_metres(values, _FURTHEST)
    *_, z, opening = values
    if z <= 0:
        raise ValueError(f"z is {z:g}, which is behind the camera. x is to the right, y down and z ahead")
    if not _OPENINGS[0] <= opening <= _OPENINGS[1]:
        raise ValueError(f"no hand opens by {opening:g} m. Lengths must be in metres")
    return values


def frame_number(text: str, frames: int) -> int:
    if not ((frame := number(text)).is_integer() and 0 <= frame < frames):
        raise ValueError(f"the recording has no frame {text}; they run from 0 to {frames - 1}")
    return int(frame)
