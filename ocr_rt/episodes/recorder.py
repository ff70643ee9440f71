"""Writing a recording. The count in meta/info.json rises last, so a crash loses only the episode in progress."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ocr_rt.episodes import recording as layout
from ocr_rt.episodes.recording import Recording, Setup
from ocr_rt.episodes.video import COLOUR, DEPTH, write_video
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.files import replacing, write_bytes
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoint

_INDEX_COLUMNS = ["frame_index", "episode_index", "index", "task_index"]
# LeRobot reads the table of tasks with pandas, and looks a task up by this index.
_TASKS_METADATA = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": "task",
            "field_name": "task",
            "pandas_type": "unicode",
            "numpy_type": "object",
            "metadata": None,
        }
    ],
}


class Recorder:
    """Starts a recording in an empty folder, or adds to one with the same setup."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        if folder.exists() and any(folder.iterdir()):
            self.recording = Recording.open(folder)
            if self.recording.setup != setup:
                raise SourceError(f"{folder} was recorded with another rig, rate or instruction. Choose a new folder.")
            self._frames = json.loads((folder / layout.INFO).read_bytes())["total_frames"]
            return
        self.recording, self._frames = Recording(folder, setup, 0), 0
        write_bytes(folder / layout.SETUP, setup.model_dump_json(indent=2).encode())
        tasks = pa.table({"task_index": [0], "task": [setup.instruction]})
        _write_table(folder / layout.TASKS, tasks.replace_schema_metadata({"pandas": json.dumps(_TASKS_METADATA)}))
        self._write_info()

    @contextmanager
    def episode(self) -> Iterator[Callable[[Observation, Waypoint], None]]:
        """Yields a function that adds one frame with its command. An error in the block discards the episode."""
        recording, rows = self.recording, []
        setup, index = recording.setup, recording.episodes
        with ExitStack() as files:
            colour = files.enter_context(write_video(recording.path(layout.VIDEO_PATH, index), setup.fps, COLOUR))
            depth = files.enter_context(write_video(recording.path(layout.DEPTH_PATH, index), setup.fps, DEPTH))

            def add(observation: Observation, command: Waypoint) -> None:
                frame = observation.frames[setup.rig.camera.name]
                if observation.state is None or frame.depth is None:
                    raise UsageError("A recorded frame needs depth and the robot's state.")
                colour.add(frame.rgb)
                depth.add(np.clip(np.rint(frame.depth / setup.depth_scale), 0, 65535).astype(np.uint16))
                action = np.append(command.base_from_tool.vector, command.gripper_closed)
                rows.append(layout.state_columns(observation.state) | {layout.ACTION: action})

            yield add
        self._write_tables(rows)
        self.recording, self._frames = replace(recording, episodes=index + 1), self._frames + len(rows)
        self._write_info()

    def _write_tables(self, rows: list[dict[str, np.ndarray]]) -> None:
        recording, numbers = self.recording, np.arange(len(rows))
        index, fps = recording.episodes, recording.setup.fps
        data = {
            key: pa.array([row[key] for row in rows], pa.list_(pa.float32(), len(names)))
            for key, names in layout.COLUMNS.items()
        }
        data["timestamp"] = (numbers / fps).astype(np.float32)
        indices = numbers, np.full_like(numbers, index), numbers + self._frames, np.zeros_like(numbers)
        data.update(zip(_INDEX_COLUMNS, indices, strict=True))
        _write_table(recording.path(layout.DATA_PATH, index), pa.table(data))

        video = f"videos/{recording.video_key}"
        episode = {
            "episode_index": index,
            "tasks": [recording.setup.instruction],
            "length": len(rows),
            "dataset_from_index": self._frames,
            "dataset_to_index": self._frames + len(rows),
            f"{video}/from_timestamp": 0.0,
            f"{video}/to_timestamp": len(rows) / fps,
        }
        for kind in "data", video, "meta/episodes":
            episode[f"{kind}/chunk_index"], episode[f"{kind}/file_index"] = divmod(index, layout.FILES_PER_CHUNK)
        _write_table(recording.path(layout.EPISODE_PATH, index), pa.Table.from_pylist([episode]))

    def _write_info(self) -> None:
        recording, camera = self.recording, self.recording.setup.rig.camera

        def feature(dtype: str, shape: list[int], names: list[str] | None = None) -> dict[str, Any]:
            return {"dtype": dtype, "shape": shape, "names": names}

        features = {key: feature("float32", [len(names)], names) for key, names in layout.COLUMNS.items()}
        features[recording.video_key] = feature(
            "video", [camera.height, camera.width, 3], ["height", "width", "channels"]
        )
        features["timestamp"] = feature("float32", [1])
        features.update({key: feature("int64", [1]) for key in _INDEX_COLUMNS})
        info = {
            "codebase_version": "v3.0",
            "robot_type": recording.setup.rig.robot,
            "total_episodes": recording.episodes,
            "total_frames": self._frames,
            "total_tasks": 1,
            "chunks_size": layout.FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": round(recording.setup.fps),
            "splits": {"train": f"0:{recording.episodes}"},
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH,
            "features": features,
        }
        write_bytes(recording.folder / layout.INFO, json.dumps(info, indent=2).encode())


def _write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as partial:
        pq.write_table(table, partial)
