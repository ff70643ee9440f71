"""The file beside a recording in which its grasps are written, for the user to correct."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.hand_track import frame_number
from ocr_rt.errors import SourceError
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.typed_tables import read_text

_WORDS = "grasp", "release"
_HEADING = "# The frames at which the hand grasps and lets go. Correct them, or delete this file to find them anew."
_ORIGIN = re.compile(r"# Found in video (?P<video>\w+), at frames (?P<events>[\d ]+)\.")
_COPYING_SECONDS = 60  # by which a copy of a folder can leave a video newer than the file beside it


def grasps_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.grasps.txt")


def write_grasps(path: Path, events: Sequence[int], video_checksum: str) -> None:
    origin = f"# Found in video {video_checksum}, at frames {' '.join(map(str, events))}."
    lines = [f"{_WORDS[index % 2]} {frame}" for index, frame in enumerate(events)]
    write_bytes(path, "\n".join([_HEADING, origin, *lines, ""]).encode())


def corrected_grasps(video: Footage) -> list[int] | None:
    """Those that the user wrote for this video. None if there is no file, or it says only what was found before."""
    path = grasps_file(video.path)
    if not path.exists():
        return None
    text = read_text(path)
    if origin := _ORIGIN.search(text):
        if _parse(path, text, frames=1 << 31) == list(map(int, origin["events"].split())):
            return None
        is_stale = origin["video"] != video.checksum
        remedy = "delete its line `# Found in video`"
    else:
        is_stale = video.path.stat().st_mtime > path.stat().st_mtime + _COPYING_SECONDS
        remedy = "save it again"
    if is_stale:
        raise SourceError(
            f"{path} was written for an earlier take of {video.path.name}. Delete it to find the grasps anew; or, if "
            f"it is right, {remedy}."
        )
    return read_grasps(path, video.frames)


def read_grasps(path: Path, frames: int) -> list[int]:
    """A line is a word and a frame, in either order. There may be a title above the first."""
    return _parse(path, read_text(path), frames)


def _parse(path: Path, text: str, frames: int) -> list[int]:
    events = list[int]()
    for line_number, line in enumerate(text.splitlines(), 1):
        cells = re.findall(r"-?\d+(?:[.,]\d+)?|[^\W\d_]+", line.partition("#")[0].lower())
        if not cells or (not events and _is_title(cells)):
            continue
        due, latest = _WORDS[len(events) % 2], max(events, default=0)
        try:
            if len(cells) != 2 or due not in cells:
                raise ValueError(f"write `{due} FRAME` here, as grasps and releases take turns; or begin it with #")
            frame = frame_number(cells[1] if cells[0] == due else cells[0], frames)
            if frame <= latest:
                raise ValueError(f"frame {frame} is not after {latest}")
        except ValueError as error:
            raise SourceError(f"{path}, line {line_number}: {error}.") from error
        events.append(frame)
    return events


def _is_title(cells: Sequence[str]) -> bool:
    """Whether it cannot be a grasp or a release that was mistyped."""
    if not any(cell[-1].isdigit() for cell in cells):
        return cells[0] not in _WORDS or len(cells) > 2
    singular = [cell for cell in cells if cell not in ("grasps", "releases")]
    return len(cells) > 2 and not any(get_close_matches(cell, _WORDS, cutoff=0.7) for cell in singular)
