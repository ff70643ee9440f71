"""A recording's layout: a LeRobot v3 data set, one episode a file, with depth and the rig beside it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, ValidationError, model_validator

from ocr_rt.errors import SourceError
from ocr_rt.policy.columns import ACTION, IMAGES, JOINT_SPEEDS, JOINTS, POSE_NAMES, STATE, VectorNames, numbered
from ocr_rt.rig import Rig
from ocr_rt.storage.schema import Record, first_fault

INFO, SETUP, TASKS, STOPS = "meta/info.json", "meta/ocr_rt.json", "meta/tasks.parquet", "meta/stops.jsonl"
STATS = "meta/stats.json"
FILES_PER_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH = f"data/{_FILE}.parquet"
EPISODE_PATH = f"meta/episodes/{_FILE}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
DEPTH_PATH = f"depth/{{video_key}}/{_FILE}.mkv"

RAW_ACTION, LATENCY = "raw_action", "latency"  # a flight log's further columns


class Setup(Record):
    """What LeRobot's format has no place for."""

    format: Literal[2] = 2
    rig: Rig
    fps: PositiveFloat
    flight_log: bool = False  # whose oldest episodes are deleted
    joints: NonNegativeInt = 0  # how many are recorded beside the tool's pose
    vectors: VectorNames | None = None  # for a robot's own states and actions, in place of the tool's pose

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Format 1 always had a pose and seven joints."""
        if isinstance(stored, dict) and stored.get("format") == 1:
            return stored | {"format": 2, "joints": 7}
        return stored

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The names of each one's values."""
        names = self.vectors or POSE_NAMES
        columns = {STATE: names.state}
        if self.joints:
            columns[JOINTS] = columns[JOINT_SPEEDS] = numbered("joint", self.joints)
        columns[ACTION] = names.action
        if self.flight_log:
            columns |= {RAW_ACTION: names.action, LATENCY: ("to_command", "since_exposure")}
        return columns

    def differences(self, other: "Setup") -> list[str]:
        """Episodes join a recording only if there are none."""
        sizes = [[(each.width, each.height, each.depth_scale) for each in one.rig.cameras] for one in (self, other)]
        same = {
            "rate": self.fps == other.fps,
            "frame size or depth scale": sizes[0] == sizes[1],
            "kind of state and action": (self.vectors, self.joints) == (other.vectors, other.joints),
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
