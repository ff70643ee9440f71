"""A hand's track, stored beside a recording in place of what the landmark model would find.

A track is float (T, 4): the point between the fingertips, in the upright camera's frame, and the gap between thumb and
fingers; in metres, and NaN where the hand is missed.
"""

from pathlib import Path

import numpy as np

from ocr_rt.errors import SourceError
from ocr_rt.storage.files import write_bytes
from ocr_rt.typed_numbers import number, require_metres
from ocr_rt.typed_tables import read_rows

_COLUMNS = "frame", "x", "y", "z", "opening"
_FURTHEST = 10.0  # m


def hand_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.hand.csv")


def write_hand_track(path: Path, track: np.ndarray) -> None:
    rows = (f"{frame}," + ",".join(f"{x:.4f}" for x in row) for frame, row in enumerate(track) if np.isfinite(row[0]))
    write_bytes(path, "\n".join([",".join(_COLUMNS), *rows, ""]).encode())


def read_hand_track(path: Path, frames: int) -> np.ndarray:
    track = np.full((frames, 4), np.nan)
    for line, row in read_rows(path, _COLUMNS):
        try:
            frame, values = frame_number(row["frame"], frames), [row[name] for name in _COLUMNS[1:]]
            if any(each.lower() not in ("", "nan") for each in values):
                require_metres(numbers := list(map(number, values)), _FURTHEST)
                track[frame] = numbers
        except ValueError as error:
            raise SourceError(f"{path}, line {line}: {error}.") from error
    return track


def frame_number(text: str, frames: int) -> int:
    if not ((frame := number(text)).is_integer() and 0 <= frame < frames):
        raise ValueError(f"the recording has no frame {text}; they run from 0 to {frames - 1}")
    return int(frame)
