"""A recording's layout: a LeRobot v3 data set, one episode a file, with depth and the rig beside it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import PositiveFloat, ValidationError

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.rig import Rig
from ocr_rt.schema import Record, first_fault

INFO, SETUP, TASKS = "meta/info.json", "meta/ocr_rt.json", "meta/tasks.parquet"
FILES_PER_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH = f"data/{_FILE}.parquet"
EPISODE_PATH = f"meta/episodes/{_FILE}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
DEPTH_PATH = f"depth/{{video_key}}/{_FILE}.mkv"

_POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_JOINTS = [f"joint_{number}" for number in range(1, 8)]
STATE, JOINTS, JOINT_SPEEDS, ACTION = (
    "observation.state",
    "observation.joints",
    "observation.joint_speeds",
    "action",
)
COLUMNS = {
    STATE: [*_POSE, "gripper_width", "gripper_closed", "gripper_moving"],
    JOINTS: _JOINTS,
    JOINT_SPEEDS: _JOINTS,
    ACTION: [*_POSE, "gripper_closed"],
}


class Setup(Record):
    """What LeRobot's format has no place for. Episodes join a recording only if all of it matches."""

    format: Literal[1] = 1
    rig: Rig
    fps: PositiveFloat
    instruction: str
    depth_scale: PositiveFloat = 0.001  # metres a unit


@dataclass(frozen=True)
class Recording:
    folder: Path
    setup: Setup
    episodes: int

    @classmethod
    def open(cls, folder: Path) -> "Recording":
        if not (folder / SETUP).is_file():
            raise SourceError(
                f"{folder} is not a recording: it has no {SETUP}. Give a folder that `ocr-rt record` wrote, or a video."
            )
        try:
            setup = Setup.model_validate_json((folder / SETUP).read_bytes())
            return cls(folder, setup, int(json.loads((folder / INFO).read_bytes())["total_episodes"]))
        except ValidationError as error:
            cause = f"{SETUP}: {first_fault(error)}"
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"{INFO}: {error!r}"
        raise SourceError(f"{folder} is damaged, or from a newer ocr-rt ({cause}). Copy it again, or upgrade.")

    @property
    def video_key(self) -> str:
        return f"observation.images.{self.setup.rig.camera.name}"

    def path(self, template: str, episode: int) -> Path:
        chunk, file = divmod(episode, FILES_PER_CHUNK)
        return self.folder / template.format(video_key=self.video_key, chunk_index=chunk, file_index=file)

    def states(self, episode: int) -> list[RobotState]:
        """The robot's state at each frame."""
        path, wanted = self.path(DATA_PATH, episode), [STATE, JOINTS, JOINT_SPEEDS]
        try:
            table = pq.read_table(path, columns=wanted)
            columns = [np.array(table[key].to_pylist(), float).reshape(len(table), len(COLUMNS[key])) for key in wanted]
        except (OSError, ValueError, pa.ArrowException) as error:
            raise SourceError(f"{path} cannot be read ({error}).") from error
        if not all(np.isfinite(column).all() for column in columns):
            raise SourceError(f"{path} holds values that are not finite.")
        return [
            RobotState(Pose.from_vector(state[:7]), state[7], bool(state[8]), bool(state[9]), joints, speeds)
            for state, joints, speeds in zip(*columns, strict=True)
        ]


def state_columns(state: RobotState) -> dict[str, np.ndarray]:
    gripper = [state.gripper_width, state.gripper_closed, state.gripper_moving]
    return {
        STATE: np.append(state.base_from_tool.vector, gripper),
        JOINTS: state.joints,
        JOINT_SPEEDS: state.joint_speeds,
    }
