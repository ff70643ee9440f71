"""Reading LeRobot's data sets, v2 and v3. A recording is one of them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ocr_rt.episodes import lerobot_depth
from ocr_rt.episodes.catalogue import Catalogue, Episode
from ocr_rt.episodes.footage import Depth, Footage
from ocr_rt.episodes.pictures import Pictures
from ocr_rt.episodes.recording import DEPTH_PATH, INFO, LATENCY, RAW_ACTION, SETUP, episode_file, read_setup
from ocr_rt.episodes.video import Video
from ocr_rt.errors import SourceError
from ocr_rt.policy.columns import ACTION, IMAGES, JOINT_SPEEDS, JOINTS, STATE, Columns

MAX_EPISODES = 1_000_000
# Those that openpi's converters write, and then the usual ones, which win.
_NAMES = {"state": STATE, "actions": ACTION} | {
    name: name for name in (STATE, JOINTS, JOINT_SPEEDS, ACTION, RAW_ACTION, LATENCY)
}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, pa.ArrowException)


def lerobot(folder: Path) -> Catalogue:
    setup = read_setup(folder) if (folder / SETUP).exists() else None
    try:
        reader = _Reader(folder, {each.name: each.depth_scale for each in setup.rig.cameras} if setup else {})
    except (OSError, *_DAMAGE) as error:
        raise SourceError(f"{folder}'s LeRobot metadata cannot be read ({error!r}). Copy it again.") from error
    has_depth = bool(reader.depth_keys or (setup and any(camera.depth_scale for camera in setup.rig.cameras)))
    kind = "recording" if setup else f"LeRobot {reader.info['codebase_version']} data set"
    # An episode of ours counts only once the total does: that is written last.
    listed = range(reader.total) if setup else reader.listed
    total = listed[-1] + 1 if listed else 0
    return Catalogue(
        kind, list(reader.keys), total, reader.episode, has_depth, setup, names=reader.names, listed=listed
    )


class _Reader:
    def __init__(self, folder: Path, depth_scales: Mapping[str, float | None]) -> None:
        self._depth_scales = depth_scales
        self._folder, self._open_video = folder, cache(Video.open)  # v3 packs many episodes into one file
        self._timestamps_in = lru_cache(maxsize=2)(_timestamps)
        self.info = info = json.loads((folder / INFO).read_bytes())
        self._fps, self.total, version = float(info["fps"]), int(info["total_episodes"]), info["codebase_version"]
        if not version.startswith(("v2.", "v3.")):
            raise SourceError(f"{folder} is a LeRobot {version} data set. v2 and v3 can be read.")
        if not (self.total <= MAX_EPISODES and 0 < self._fps <= 1000):
            raise SourceError(f"{folder} claims {self.total} episodes at {self._fps:g} fps, which is past the limits.")
        pictured = {key: each for key, each in info["features"].items() if each["dtype"] in ("video", "image")}
        depths = [key for key, feature in pictured.items() if lerobot_depth.is_depth(key, feature)]
        colours = [key for key in pictured if key not in depths]
        self.keys = {key.removeprefix(IMAGES): key for key in colours}
        self.depth_keys = {of: key for key in depths if (of := lerobot_depth.camera_of(key, pictured[key], colours))}
        self.names = {
            _NAMES[key]: _flattened(each.get("names")) for key, each in info["features"].items() if key in _NAMES
        }
        rows: list[dict[str, Any]] = []
        if version.startswith("v2."):
            rows = [json.loads(line) for line in (folder / "meta/episodes.jsonl").read_bytes().splitlines() if line]
        for path in folder.glob("meta/episodes/*/[!.]*.parquet"):
            try:
                wanted = [name for name in pq.read_schema(path).names if not name.startswith("stats/")]
                rows += pq.ParquetFile(path).read(wanted).to_pylist()
            except pa.ArrowException:
                continue  # its episodes are named when they are opened
        self._rows = {row["episode_index"]: row for row in rows}
        # With fewer rows than the total, some have been lost, and are named as absent.
        self.listed = sorted({*self._rows, *(range(self.total) if len(self._rows) < self.total else ())})
        if not all(0 <= index < MAX_EPISODES for index in self.listed):
            raise SourceError(f"{folder} lists episode {self.listed[-1]}, and they may run from 0 to {MAX_EPISODES}.")

    def episode(self, index: int, cameras: Sequence[str]) -> Episode:
        if index not in self._rows:
            raise FileNotFoundError(self._folder / "meta/episodes")
        try:
            row = self._rows[index]
            table = self._path("data_path", "data", index)
            views = {name: self._footage(index, self.keys[name], table) for name in cameras}
            return Episode(views, str(next(iter(row.get("tasks") or []), "")), partial(_columns, table, index))
        except _DAMAGE as error:
            raise SourceError(f"Its metadata cannot be read ({error!r}).") from error

    def _footage(self, index: int, key: str, table: Path) -> Footage:
        footage: Footage
        if self.info["features"][key]["dtype"] == "image":
            load = partial(_pictures, table, index, key)
            footage = Pictures.open(table, self._rows[index]["length"], load, self._fps, f"{index}{key}")
        else:
            footage = self._video(index, key, table)
        return replace(footage, depth=self._depth(index, key, table))

    def _depth(self, index: int, colour_key: str, table: Path) -> Depth | None:
        if scale := self._depth_scales.get(camera := colour_key.removeprefix(IMAGES)):
            return lerobot_depth.in_recording(episode_file(self._folder, DEPTH_PATH, index, camera), scale)
        if not (key := self.depth_keys.get(colour_key)):
            return None
        if (feature := self.info["features"][key])["dtype"] == "image":
            return lerobot_depth.in_pictures(table, index, partial(_pictures, table, index, key), feature)
        try:
            return lerobot_depth.in_video(self._video(index, key, table, may_be_depth=True), feature)
        except FileNotFoundError:  # a download of the colour videos alone
            return None

    def _video(self, index: int, key: str, table: Path, may_be_depth: bool = False) -> Video:
        """Each row has the frame at its timestamp, as in LeRobot."""
        row, path = self._rows[index], self._path("video_path", f"videos/{key}", index, video_key=key)
        if not path.exists():
            raise FileNotFoundError(path)
        video = self._open_video(path, may_be_depth)
        timestamps = self._timestamps_in(table).get(index)
        if timestamps is None:
            timestamps = np.arange(min(row["length"], video.frames + 1)) / self._fps
        if not (np.diff(timestamps) >= 0).all():
            raise SourceError(f"Its timestamps in {table} go backwards.")
        start, end = float(row.get(f"videos/{key}/from_timestamp", 0)), row.get(f"videos/{key}/to_timestamp")
        # The end is that of the last frame, or in some data sets its start.
        if end is not None and (beyond := (start + timestamps > end + 0.5 / self._fps).sum()):
            raise SourceError(f"{path} has no frame for {beyond} of its table's {len(timestamps)} rows.")
        return video.at(start, timestamps, self._fps)

    def _path(self, template: str, kind: str, index: int, **more: str) -> Path:
        row, chunk = self._rows[index], index // self.info.get("chunks_size", 1000)
        values = {"episode_index": index, "episode_chunk": chunk, "chunk_index": chunk, **more}
        values |= {name: row[f"{kind}/{name}"] for name in ("chunk_index", "file_index") if f"{kind}/{name}" in row}
        try:
            relative = Path(self.info[template].format(**values))
        except _DAMAGE as error:
            raise SourceError(
                f"The {template} {self.info.get(template)!r} in {INFO} cannot be filled in from {', '.join(values)}."
            ) from error
        if relative.is_absolute() or ".." in relative.parts:
            raise SourceError(f"Its metadata names {relative}, which is outside the data set.")
        return self._folder / relative


def _flattened(names: object) -> list[str]:
    """Data sets hold them as a list, as a list of one list, or under a key such as `motors`."""
    if isinstance(names, dict | list):
        return [name for part in (names.values() if isinstance(names, dict) else names) for name in _flattened(part)]
    return [names] if isinstance(names, str) else []


def _timestamps(path: Path) -> dict[int, np.ndarray]:
    """By episode. A table that cannot be read has none: its videos can still be taught from."""
    try:
        table = pq.ParquetFile(path).read(["episode_index", "timestamp"])
        episodes, seconds = table["episode_index"].to_numpy(), table["timestamp"].to_numpy().astype(float)
    except (OSError, *_DAMAGE):
        return {}
    order = np.argsort(episodes, kind="stable")
    indices, starts = np.unique(episodes[order], return_index=True)
    return dict(zip(indices.tolist(), np.split(seconds[order], starts[1:]), strict=False))


def _rows_of(path: Path, index: int, columns: Sequence[str]) -> pa.Table:
    return pq.read_table(path, columns=columns, filters=[("episode_index", "=", index)], partitioning=None)


def _columns(path: Path, index: int) -> Columns:
    try:
        there = pq.read_schema(path).names
        names = {ours: theirs for theirs, ours in _NAMES.items() if theirs in there}
        table = _rows_of(path, index, list(names.values()))
        return {ours: np.array(table[name].to_pylist(), float).reshape(len(table), -1) for ours, name in names.items()}
    except (OSError, *_DAMAGE) as error:
        raise SourceError(f"{path} cannot be read ({error}).") from error


def _pictures(path: Path, index: int, key: str, numbers: Iterable[int]) -> Iterator[tuple[str, bytes]]:
    column = _rows_of(path, index, [key])[key]
    for number in numbers:
        yield f"Frame {number} in {path}", column[number]["bytes"].as_py() if number < len(column) else b""
