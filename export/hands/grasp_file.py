"""The file beside a recording in which its grasps are kept, for the user to correct."""

import re
from collections.abc import Sequence
from pathlib import Path

from ocr_rt.episodes.hand_track import frame_number
from ocr_rt.errors import SourceError
from ocr_rt.storage.files import write_bytes
from ocr_rt.typed_tables import read_text

_WORDS = "grasp", "release"
_HEADING = "# The frames at which the hand grasps and lets go. Correct them, or delete this file to find them anew."


def grasps_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.grasps.txt")


def write_grasps(path: Path, events: Sequence[int]) -> None:
    write_bytes(path, "\n".join([_HEADING, *(f"{_WORDS[i % 2]} {t}" for i, t in enumerate(events)), ""]).encode())


def read_grasps(path: Path, frames: int) -> list[int]:
    """A line is a word and a frame, in either order. Above the first, a line with neither word is a title."""
    events = list[int]()
    for line, text in enumerate(read_text(path).splitlines(), 1):
        cells = re.findall(r"-?\d+(?:[.,]\d+)?|[^\W\d_]+", text.partition("#")[0].lower())
        if not cells or not (events or (set(cells) & set(_WORDS) and any(cell[-1].isdigit() for cell in cells))):
            continue
        try:
            if len(cells) != 2 or (due := _WORDS[len(events) % 2]) not in cells:
                raise ValueError(f"write `{_WORDS[len(events) % 2]} FRAME` here, since grasps and releases take turns")
            if (frame := frame_number(cells[cells[0] == due], frames)) <= max(events, default=0):
                raise ValueError(f"frame {frame} is not after {max(events, default=0)}")
        except ValueError as error:
            raise SourceError(f"{path}, line {line}: {error}.") from error
        events.append(frame)
    return events
