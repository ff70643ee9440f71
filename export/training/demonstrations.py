"""Reading sources as demonstrations for one plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ocr_rt.episodes.catalogue import Columns, Episode
from ocr_rt.episodes.recording import ACTION, COLUMNS, STATE, states_of
from ocr_rt.episodes.source import Source, number_episodes, open_source
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.observation import RobotState
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.manifest import Manifest
from ocr_rt.rig import FRANKA_HAND, HUMAN, UNLIMITED, CameraSpec, Rig
from ocr_rt.terminal.output import progress, say

from .conventions import Conventions


@dataclass(frozen=True)
class Demonstration:
    index: int
    episode: Episode
    columns: Columns  # a recording's, unless they are raw

    @cached_property
    def states(self) -> list[RobotState]:
        return states_of(self.columns)


@dataclass(frozen=True)
class Demonstrations:
    episodes: Sequence[Demonstration]
    rig: Rig
    fps: float
    conventions: Conventions | None  # None for recordings

    @property
    def by_hand(self) -> bool:
        return self.rig.robot == HUMAN

    @property
    def raw(self) -> bool:
        """Whether too little is declared to read the numbers as a pose and a gripper."""
        return self.conventions is not None and not self.conventions.readable


def read_demonstrations(
    paths: Sequence[Path], exclude: str, declare: Sequence[str], pipeline: Pipeline
) -> Demonstrations:
    plan = pipeline.manifest
    sources = [open_source(path, plan.perception.cameras) for path in paths]
    excluded = parse_episodes(exclude, sum(source.catalogue.total for source in sources))
    first = sources[0]
    if (known := first.catalogue.setup or _by_hand(first)) and declare:
        raise UsageError(f"{first.path} is a recording, whose conventions are known. Leave --declare out.")
    conventions = None if known else Conventions.parse(declare, first.catalogue.declared)
    for source in sources:
        _require_fit(source, first, plan)
    episodes, numbered, hands = list[Demonstration](), number_episodes(sources), None
    if _by_hand(first):
        from .by_hand import HandReader

        hands = HandReader(pipeline)
    for number, (source, episode) in progress(numbered.items(), "Reading demonstrations", len(numbered)):
        try:
            if number not in excluded:
                columns = hands(episode.first) if hands else _columns(episode, conventions, episodes[:1])
                episodes.append(Demonstration(number, episode, columns))
        except SourceError as error:
            say(f"Leaving out episode {number}, of {source.path}. {error}")
    if not episodes:
        raise SourceError("No episode is left to train on. Record some, or exclude fewer.")
    return Demonstrations(
        episodes, _hands_rig(sources) if hands else _rig(first, conventions), first.first.fps, conventions
    )


def _by_hand(source: Source) -> bool:
    """Depth and no robot."""
    return source.catalogue.kind in ("Record3D recording", "RealSense recording")


def _hands_rig(sources: Sequence[Source]) -> Rig:
    """Any arm with a Franka Hand, and any calibrated camera; or the simulator's, if it was the phone."""
    task, first = next(filter(None, (each.catalogue.filmed_task for each in sources)), None), sources[0].first
    camera = CameraSpec(name=sources[0].cameras[0], device="sim:front", width=first.width, height=first.height)
    return Rig(
        robot=HUMAN, sim_task=task, flange_from_tool=FRANKA_HAND, limits=UNLIMITED, cameras=(camera,) * bool(task)
    )


def _rig(source: Source, conventions: Conventions | None) -> Rig:
    if setup := source.catalogue.setup:
        return setup.rig.with_cameras(source.cameras)
    assert conventions is not None
    robot = conventions.declared.get("robot", "undeclared")
    return Rig(robot=robot, flange_from_tool=conventions.flange_from_tool, limits=UNLIMITED)


def _require_fit(source: Source, first: Source, plan: Manifest) -> None:
    if next(iter(source.episodes.values())).columns is None and not _by_hand(source):
        kind = source.catalogue.kind
        raise SourceError(
            f"{source.path} is a {kind}, with no robot states and no depth. Use `ocr-rt record`, or Record3D."
        )
    for footage in next(iter(source.episodes.values())).views.values():
        require_view(plan.perception, footage.width, footage.height, str(footage.path))
    if source.catalogue.kind != first.catalogue.kind or (source.first.fps != first.first.fps and not _by_hand(source)):
        raise SourceError(f"{source.path} is of another kind or rate than {first.path}. Train on them apart.")
    if (setup := source.catalogue.setup) and (expected := first.catalogue.setup):
        taught = (
            plan.rig
            if plan.rig and plan.rig.cameras and plan.rig.robot != HUMAN
            else expected.rig.with_cameras(first.cameras)
        )
        if differing := setup.rig.with_cameras(source.cameras).differences(taught):
            raise SourceError(
                f"{source.path} was recorded with another {' and '.join(differing)} than the plan was made for. "
                "Teach a plan from these demonstrations."
            )


def _columns(episode: Episode, conventions: Conventions | None, earlier: Sequence[Demonstration]) -> Columns:
    columns = episode.columns() if episode.columns else {}
    if missing := [name for name in ((STATE, ACTION) if conventions else COLUMNS) if name not in columns]:
        raise SourceError(f"Its table has no {missing[0]}.")
    if not all(np.isfinite(column).all() for column in columns.values()):
        raise SourceError("Its table holds values that are not finite.")
    frames, rows = min(footage.frames for footage in episode.views.values()), len(columns[STATE])
    if not 2 <= rows <= frames:
        raise SourceError(f"Its video has {frames} frames, and its table {rows} rows.")
    if conventions and conventions.readable:
        return conventions.convert(columns, episode.first.fps)
    widths = {name: len(names) for name, names in COLUMNS.items()} if conventions is None else {}
    widths |= {name: each.columns[name].shape[1] for each in earlier for name in (STATE, ACTION)}
    if unlike := [name for name, width in widths.items() if columns[name].shape[1] != width]:
        raise SourceError(f"Its {unlike[0]} has {columns[unlike[0]].shape[1]} values, not {widths[unlike[0]]}.")
    return columns


def parse_episodes(text: str, total: int) -> set[int]:
    episodes: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < total:
            raise UsageError(f"--exclude {part!r} is not among episodes 0 to {total - 1}. Write them as 3,7,10-12.")
        episodes.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return episodes
