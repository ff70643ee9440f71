"""A recording's layout: a LeRobot v3 data set, one episode a file, with depth and the rig beside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, ValidationError

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.policy.waypoints import Waypoint
from ocr_rt.rig import Rig
from ocr_rt.storage.schema import Record, first_fault

INFO, SETUP, TASKS, STOPS = "meta/info.json", "meta/ocr_rt.json", "meta/tasks.parquet", "meta/stops.jsonl"
IMAGES = "observation.images."
FILES_PER_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH = f"data/{_FILE}.parquet"
EPISODE_PATH = f"meta/episodes/{_FILE}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
DEPTH_PATH = f"depth/{{video_key}}/{_FILE}.mkv"

_POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_JOINTS = [f"joint_{number}" for number in range(1, 8)]
STATE, JOINTS, JOINT_SPEEDS = "observation.state", "observation.joints", "observation.joint_speeds"
ACTION, RAW_ACTION, LATENCY = "action", "raw_action", "latency"
COLUMNS = {
    STATE: [*_POSE, "gripper_width", "gripper_closed", "gripper_moving"],
    JOINTS: _JOINTS,
    JOINT_SPEEDS: _JOINTS,
    ACTION: [*_POSE, "gripper_closed"],
}


class Setup(Record):
    """What LeRobot's format has no place for."""

    format: Literal[1] = 1
    rig: Rig
    fps: PositiveFloat
    flight_log: bool = False  # whose oldest episodes are deleted

    @property
    def columns(self) -> dict[str, list[str]]:
        return COLUMNS | (
            {RAW_ACTION: COLUMNS[ACTION], LATENCY: ["to_command", "since_exposure"]} if self.flight_log else {}
        )

    def differences(self, other: "Setup") -> list[str]:
        """Episodes join a recording only if there are none."""
        sizes = [[(each.width, each.height, each.depth_scale) for each in one.rig.cameras] for one in (self, other)]
        same = {
            "rate": self.fps == other.fps,
            "frame size or depth scale": sizes[0] == sizes[1],
            "purpose (demonstrations or flight log)": self.flight_log == other.flight_log,
        }
        return self.rig.differences(other.rig) + [name for name, agrees in same.items() if not agrees]


def read_setup(folder: Path) -> Setup:
    if not (folder / SETUP).is_file():
        raise SourceError(f"{folder} is not a recording: it has no {SETUP}. Choose a new folder.")
    try:
        return Setup.model_validate_json((folder / SETUP).read_bytes())
    except ValidationError as error:
        cause = f"{SETUP}: {first_fault(error)}"
        raise SourceError(
            f"{folder} is damaged, or from a newer ocr-rt ({cause}). Copy it again, or upgrade."
        ) from error


def episode_file(folder: Path, template: str, episode: int, camera: str = "") -> Path:
    chunk, file = divmod(episode, FILES_PER_CHUNK)
    return folder / template.format(video_key=IMAGES + camera, chunk_index=chunk, file_index=file)


def state_columns(state: RobotState) -> dict[str, np.ndarray]:
    values = np.append(state.base_from_tool.vector, [state.gripper_width, state.gripper_closed, state.gripper_moving])
    return {STATE: values, JOINTS: state.joints, JOINT_SPEEDS: state.joint_speeds}


def action_column(action: Waypoint) -> np.ndarray:
    return np.append(action.base_from_tool.vector, action.gripper_closed)


def states_of(columns: Mapping[str, np.ndarray]) -> list[RobotState]:
    return [
        RobotState(Pose.from_vector(state[:7]), state[7], bool(state[8]), bool(state[9]), joints, speeds)
        for state, joints, speeds in zip(columns[STATE], columns[JOINTS], columns[JOINT_SPEEDS], strict=True)
    ]
