"""Writing a recording. The count in meta/info.json rises last, so a crash loses only the episode in progress."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ocr_rt.episodes import recording as layout
from ocr_rt.episodes import statistics
from ocr_rt.episodes.recording import Setup, episode_file
from ocr_rt.episodes.video import COLOUR, DEPTH, PREVIEW, Video, VideoWriter, write_video
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.observation import Observation, RobotState
from ocr_rt.policy.columns import ACTION, IMAGES, JOINT_SPEEDS, JOINTS, STATE, action_row, state_row
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.storage.files import replacing, write_bytes
from ocr_rt.storage.locks import FOLDER_LOCK
from ocr_rt.terminal.output import progress, say

_INDEX_COLUMNS = ["frame_index", "episode_index", "index", "task_index"]
# LeRobot reads the table of tasks with pandas, and looks a task up by this index.
_TASK_COLUMN = {
    "name": "task",
    "field_name": "task",
    "pandas_type": "unicode",
    "numpy_type": "object",
    "metadata": None,
}
_TASKS_METADATA = {"index_columns": ["task"], "column_indexes": [], "columns": [_TASK_COLUMN]}


class EpisodeWriter:
    def __init__(self, setup: Setup, videos: dict[tuple[str, str], VideoWriter]) -> None:
        self._setup, self._videos = setup, videos
        self.rows: list[dict[str, np.ndarray]] = []
        self.pixels = {IMAGES + camera.name: list[np.ndarray]() for camera in setup.rig.cameras}

    def add(
        self,
        observation: Observation,
        action: Waypoint | np.ndarray,
        raw_action: Waypoint | np.ndarray | None = None,
        latency: tuple[float, float] = (0, 0),
    ) -> None:
        """One frame of each camera, with the robot's state and the command that followed."""
        if observation.state is None:
            raise UsageError("A recorded frame needs the robot's state.")
        for camera in self._setup.rig.cameras:
            frame, shape = observation.frames.get(camera.name), (camera.height, camera.width, 3)
            if frame is None or frame.rgb.shape != shape or frame.rgb.dtype != np.uint8:
                raise UsageError(f"A recorded frame needs a uint8 image {shape} under the name {camera.name!r}.")
            self._videos[layout.VIDEO_PATH, camera.name].add(frame.rgb)
            self.pixels[IMAGES + camera.name].append(statistics.some_pixels(frame.rgb))
            if camera.depth_scale:
                if frame.depth is None:
                    raise UsageError(f"The camera {camera.name!r} has a depth scale, so each frame needs depth.")
                units = np.clip(np.rint(frame.depth / camera.depth_scale), 0, 65535).astype(np.uint16)
                self._videos[layout.DEPTH_PATH, camera.name].add(units)
        row = {ACTION: _as_row(action), layout.RAW_ACTION: _as_row(action if raw_action is None else raw_action)}
        self.rows.append(row | self._state_columns(observation.state) | {layout.LATENCY: np.array(latency)})

    def _state_columns(self, state: RobotState | np.ndarray) -> dict[str, np.ndarray]:
        if isinstance(state, np.ndarray):
            return {STATE: state}
        if len(state.joints):
            return {STATE: state_row(state), JOINTS: state.joints, JOINT_SPEEDS: state.joint_speeds}
        unknown = np.zeros(self._setup.joints)  # which is how an episode with none is told from those with them
        return {STATE: state_row(state), JOINTS: unknown, JOINT_SPEEDS: unknown}


def _as_row(action: Waypoint | np.ndarray) -> np.ndarray:
    return action_row(action) if isinstance(action, Waypoint) else action


class Recorder:
    """Starts a recording in an empty folder, or adds to one with the same setup."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self.folder, self.setup, self.episodes, self._frames, self._tasks = folder, setup, 0, 0, list[str]()
        if odd := [each.name for each in setup.rig.cameras if not re.fullmatch(r"[\w. -]+", each.name)]:
            raise UsageError(f"A camera's name becomes a folder's, so {odd[0]!r} will not do. Use letters and digits.")
        if all(path.name == FOLDER_LOCK for path in folder.glob("*")):
            write_bytes(folder / layout.SETUP, setup.model_dump_json(indent=2).encode())
        elif differing := layout.read_setup(folder).differences(setup):
            raise SourceError(f"{folder} was recorded with another {' and '.join(differing)}. Choose a new folder.")
        if not (folder / layout.INFO).exists() and not (folder / "data").exists():
            self._write_info()
        try:
            info = json.loads((folder / layout.INFO).read_bytes())
            self.episodes, self._frames = int(info["total_episodes"]), int(info["total_frames"])
            self._tasks = pq.read_table(folder / layout.TASKS)["task"].to_pylist() if self.episodes else []
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SourceError(f"{folder} is damaged ({error!r}), so nothing is added to it.") from error
        self._statistics = [] if setup.flight_log else self._earlier_statistics()  # to be joined with the next's

    def files(self, episode: int) -> list[Path]:
        """All that it writes for one episode."""
        tables = (episode_file(self.folder, each, episode) for each in (layout.EPISODE_PATH, layout.DATA_PATH))
        return [*tables, *(episode_file(self.folder, template, episode, name) for template, name in self._videos())]

    @contextmanager
    def episode(self, instruction: str = "") -> Iterator[EpisodeWriter]:
        """An error in the block discards the episode."""
        encodings = {layout.VIDEO_PATH: PREVIEW if self.setup.flight_log else COLOUR, layout.DEPTH_PATH: DEPTH}
        with ExitStack() as files:
            videos = {}
            for template, name in self._videos():
                path = episode_file(self.folder, template, self.episodes, name)
                videos[template, name] = files.enter_context(write_video(path, self.setup.fps, encodings[template]))
            yield (writer := EpisodeWriter(self.setup, videos))
            if not writer.rows:
                raise UsageError("An episode needs at least one frame.")
        data = self._write_data(writer.rows, instruction)
        row = self._episode_row(len(data), instruction)
        if not self.setup.flight_log:  # which deletes its oldest episodes, so that no figure would stay true
            own = statistics.of_episode(data.to_pydict(), writer.pixels)
            row |= statistics.as_columns(own)
            whole = statistics.joined([*self._statistics, own])
            write_bytes(self.folder / layout.STATS, json.dumps(whole).encode())
            self._statistics = [whole]
        _write_table(episode_file(self.folder, layout.EPISODE_PATH, self.episodes), pa.Table.from_pylist([row]))
        self.episodes, self._frames = self.episodes + 1, self._frames + len(writer.rows)
        self._write_info()

    def _videos(self) -> list[tuple[str, str]]:
        cameras = self.setup.rig.cameras
        depths = [(layout.DEPTH_PATH, camera.name) for camera in cameras if camera.depth_scale]
        return [(layout.VIDEO_PATH, camera.name) for camera in cameras] + depths

    def _earlier_statistics(self) -> list[statistics.Statistics]:
        """They are worked out again for a recording that has none, or after a crash that left them an episode ahead."""
        with suppress(OSError, ValueError, LookupError):
            stored = json.loads((self.folder / layout.STATS).read_bytes())
            if stored["index"]["count"] == [self._frames]:
                return [stored]
        found = []
        episodes = range(self.episodes)
        for episode in progress(episodes, "Measuring earlier episodes", len(episodes)) if episodes else ():
            try:
                found.append(self._with_statistics(episode))
            except (OSError, pa.ArrowException, SourceError) as error:
                say(f"{layout.STATS} leaves out episode {episode}, which cannot be read: {error}")
        return found

    def _with_statistics(self, episode: int) -> statistics.Statistics:
        """They are added to its row if that has none, since LeRobot needs the same columns in every row."""
        path = episode_file(self.folder, layout.EPISODE_PATH, episode)
        (row,) = pq.ParquetFile(path).read().to_pylist()
        if not statistics.in_row(row):
            pixels = {}
            for camera in self.setup.rig.cameras:
                video = Video.open(episode_file(self.folder, layout.VIDEO_PATH, episode, camera.name))
                pixels[IMAGES + camera.name] = [statistics.some_pixels(rgb) for rgb in video.read(range(video.frames))]
            data = pq.ParquetFile(episode_file(self.folder, layout.DATA_PATH, episode)).read()
            row |= statistics.as_columns(statistics.of_episode(data.to_pydict(), pixels))
            _write_table(path, pa.Table.from_pylist([row]))
        return statistics.in_row(row)

    def _write_data(self, rows: list[dict[str, np.ndarray]], instruction: str) -> pa.Table:
        index, fps, numbers = self.episodes, self.setup.fps, np.arange(len(rows))
        if instruction not in self._tasks:
            self._tasks.append(instruction)
            tasks = pa.table({"task_index": range(len(self._tasks)), "task": self._tasks})
            _write_table(
                self.folder / layout.TASKS, tasks.replace_schema_metadata({"pandas": json.dumps(_TASKS_METADATA)})
            )
        data = {
            key: pa.array([row[key] for row in rows], pa.list_(pa.float32(), len(names)))
            for key, names in self.setup.columns.items()
        }
        data["timestamp"] = (numbers / fps).astype(np.float32)
        task = self._tasks.index(instruction)
        indices = numbers, np.full(len(rows), index), self._frames + numbers, np.full(len(rows), task)
        data.update(zip(_INDEX_COLUMNS, indices, strict=True))
        _write_table(episode_file(self.folder, layout.DATA_PATH, index), table := pa.table(data))
        return table

    def _episode_row(self, length: int, instruction: str) -> dict[str, Any]:
        videos = [f"videos/{IMAGES}{camera.name}" for camera in self.setup.rig.cameras]
        row = {
            "episode_index": self.episodes,
            "tasks": [instruction],
            "length": length,
            "dataset_from_index": self._frames,
            "dataset_to_index": self._frames + length,
        }
        for video in videos:
            row[f"{video}/from_timestamp"], row[f"{video}/to_timestamp"] = 0.0, length / self.setup.fps
        for kind in "data", *videos, "meta/episodes":
            row[f"{kind}/chunk_index"], row[f"{kind}/file_index"] = divmod(self.episodes, layout.FILES_PER_CHUNK)
        return row

    def _write_info(self) -> None:
        def feature(dtype: str, shape: list[int], names: list[str] | None = None) -> dict[str, Any]:
            return {"dtype": dtype, "shape": shape, "names": names}

        setup, sides = self.setup, ["height", "width", "channels"]
        features = {key: feature("float32", [len(names)], list(names)) for key, names in setup.columns.items()}
        for camera in setup.rig.cameras:
            features[IMAGES + camera.name] = feature("video", [camera.height, camera.width, 3], sides)
        features["timestamp"] = feature("float32", [1])
        features.update({key: feature("int64", [1]) for key in _INDEX_COLUMNS})
        info = {
            "codebase_version": "v3.0",
            "robot_type": setup.rig.robot,
            "total_episodes": self.episodes,
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "chunks_size": layout.FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": int(setup.fps) if setup.fps % 1 == 0 else setup.fps,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH,
            "features": features,
        }
        write_bytes(self.folder / layout.INFO, json.dumps(info, indent=2).encode())


def _write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as partial:
        pq.write_table(table, partial)
