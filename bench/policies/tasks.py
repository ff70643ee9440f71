"""The benchmarks: each one's demonstrations, and the objects that a roboticist would point at."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import cv2
import gymnasium
import numpy as np

from ocr_rt.environments.kinds.metaworld import point_at_objects
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.writer import write_episode
from ocr_rt.export.demo import WHAT
from ocr_rt.export.demo_lessons import METAWORLD_DEMONSTRATIONS
from ocr_rt.terminal.output import progress

from ..checks import Bench

CORTEXBENCH = "assembly", "bin-picking", "button-press-topdown", "drawer-open", "hammer"
# After pick-place, a random draw from the 43 tasks that are not above and that no default was tuned on.
OTHERS = "pick-place", "plate-slide-back-side", "shelf-place", "plate-slide-side", "push-wall"
CHANGED = "assembly", "drawer-open"
_BLOCK_COLOUR, _COLOUR_TOLERANCE = (143, 163, 184), 25


class Task(Protocol):
    @property
    def robot(self) -> str:
        """As `run` takes it."""

    @property
    def episodes(self) -> int:
        """That it is scored on."""

    def demonstrations(self, bench: Bench) -> Path: ...

    def objects(self, demonstrations: Path) -> list[str]:
        """As `teach` takes them."""


def trained(task: Task, bench: Bench) -> Path:
    demonstrations = task.demonstrations(bench)
    return learned(bench, demonstrations, lambda: task.objects(demonstrations))


def learned(bench: Bench, demonstrations: Path, objects: Callable[[], list[str]], *cameras: str) -> Path:
    """A plan, by the defaults. The times are kept as `teach` and `train`."""
    plan = bench.folder / "task.plan"
    if not (bench.folder / "teach.seconds").exists():
        options = "--what", WHAT, *cameras, *(f"--object={each}" for each in objects())
        bench.seconds_once("teach", "ocr_rt", "teach", demonstrations, "-o", plan, *options)
    bench.seconds_once("train", "ocr_rt", "train", demonstrations, "--engine", plan)
    return plan


@dataclass(frozen=True)
class MetaWorld:
    name: str
    episodes = 50

    @property
    def robot(self) -> str:
        return f"metaworld:{self.name}-v3"

    @property
    def changed_robot(self) -> str:
        return f"gym:bench.policies.changed_scene:Changed-v0,task={self.name}-v3"

    def demonstrations(self, bench: Bench) -> Path:
        return bench.recorded("demos", "--robot", self.robot, "--episodes", METAWORLD_DEMONSTRATIONS)

    def objects(self, demonstrations: Path) -> list[str]:
        return point_at_objects(f"{self.name}-v3")


@dataclass(frozen=True)
class PushT:
    """Chi et al.'s human demonstrations, drawn at 96 pixels. The block's stored pose serves only to draw them."""

    file: Path  # an .npz, with the `state`, `action` and `episode_ends` of their pusht_cchi_v7_replay.zarr
    robot = "gym:gym_pusht/PushT-v0"
    episodes = 200

    def demonstrations(self, bench: Bench) -> Path:
        folder, partial = bench.folder / "demos", bench.folder / "demos.partial"
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            self._write(partial)
            partial.rename(folder)
        return folder

    def objects(self, demonstrations: Path) -> list[str]:
        rgb = next(open_source(demonstrations).first.read([0]))
        is_block = np.abs(rgb.astype(int) - _BLOCK_COLOUR).max(axis=2) < _COLOUR_TOLERANCE
        solid = cv2.morphologyEx(is_block.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        left, top, width, height = cv2.boundingRect(solid)
        return [f"block={left - 1},{top - 1},{left + width + 1},{top + height + 1}"]

    def _write(self, folder: Path) -> None:
        stored = dict(np.load(self.file))
        env = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels").unwrapped
        env.reset(seed=0)
        episodes = list(pairwise([0, *stored["episode_ends"]]))
        for start, end in progress(episodes, "Drawing PushT's demonstrations", len(episodes)):
            states, actions = stored["state"][start:end], stored["action"][start:end]
            images = {"pixels": _drawn(env, states)}
            write_episode(folder, images, fps=10, robot=self.robot, states=states[:, :2], actions=actions)


def _drawn(env: Any, states: np.ndarray) -> Iterator[np.ndarray]:
    for pusher_x, pusher_y, block_x, block_y, angle in states.tolist():
        env.agent.position = pusher_x, pusher_y
        env.block.angle = angle  # first, since it turns the block about another point than its position
        env.block.position = block_x, block_y
        for body in env.agent, env.block:
            env.space.reindex_shapes_for_body(body)
        yield env.get_obs()
