"""Reading RLBench's demonstrations, without RLBench and without running their pickles."""

import pickle
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt.episodes.catalogue import Catalogue, Episode
from ocr_rt.episodes.pictures import Pictures, natural
from ocr_rt.errors import SourceError
from ocr_rt.policy.columns import ACTION, JOINT_SPEEDS, JOINTS, STATE, Columns

_TABLE = "low_dim_obs.pkl"
_FPS = 20.0  # its simulator's step is 50 ms
_DECLARED = {"space": "pose", "units": "m", "rotation": "xyzw", "actions": "absolute", "gripper": "1:0"}
_MAX_BYTES = 256 << 20


def rlbench_episodes(folder: Path) -> list[Path]:
    """For a task's folder, a variation's, its `episodes`, or one of those."""
    patterns = _TABLE, f"episode*/{_TABLE}", f"episodes/*/{_TABLE}", f"*variation*/episodes/*/{_TABLE}"
    return sorted((path.parent for pattern in patterns for path in folder.glob(pattern)), key=natural)


def rlbench(folders: Sequence[Path]) -> Catalogue:
    def episode(index: int, cameras: Sequence[str]) -> Episode:
        folder = folders[index].absolute()
        views = {name: Pictures.in_folder(folder / f"{name}_rgb", _FPS) for name in cameras}
        described = (each / "variation_descriptions.pkl" for each in (folder, folder.parent.parent))
        words = next((_unpickle(path) for path in described if path.exists()), None)
        return Episode(views, str(words[0]) if words and isinstance(words, list) else "", partial(_columns, folder))

    cameras = sorted(path.name.removesuffix("_rgb") for path in folders[0].glob("*_rgb"))
    return Catalogue(
        "RLBench data set", cameras, len(folders), episode, any(folders[0].glob("*_depth")), None, _DECLARED
    )


def _columns(folder: Path) -> Columns:
    """It records no commands, so each step's action is the next step's state."""
    try:
        steps = _unpickle(folder / _TABLE)._observations
        state = np.array([[*step.gripper_pose, step.gripper_open] for step in steps], float)
        joints, speeds = (
            np.array([vars(s)[key] for s in steps], float) for key in ("joint_positions", "joint_velocities")
        )
        return {STATE: state, ACTION: np.vstack([state[1:], state[-1:]]), JOINTS: joints, JOINT_SPEEDS: speeds}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SourceError(f"{folder / _TABLE} does not hold RLBench's observations ({error!r}).") from error


class _Plain:
    """Stands for one of RLBench's classes, and only holds its attributes."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("rlbench.demo", "Demo"), ("rlbench.backend.observation", "Observation")):
            return _Plain
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype")):
            return getattr(np, name)
        makers = {"_reconstruct": np.zeros(0).__reduce__()[0], "scalar": np.float64(0).__reduce__()[0]}
        makers["_frombuffer"] = np.zeros(0).__reduce_ex__(5)[0]  # from Python 3.14 on
        if re.fullmatch(r"numpy\._?core\.(multiarray|numeric)", module) and name in makers:
            return makers[name]
        raise pickle.UnpicklingError(f"it would call {module}.{name}")


def _unpickle(path: Path) -> Any:
    if path.stat().st_size > _MAX_BYTES:
        raise SourceError(f"{path} is over {_MAX_BYTES >> 20} MiB, which is the limit for a pickle.")
    try:
        with path.open("rb") as file:
            return _Unpickler(file).load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise SourceError(f"{path} is not read: {error}.") from error
