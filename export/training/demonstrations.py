"""Reading sources as demonstrations for one plan."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ocr_rt.episodes.catalogue import Episode
from ocr_rt.episodes.source import Source, number_episodes, open_source
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.observation import RobotState
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.manifest import Manifest
from ocr_rt.policy.angles import find_wraps, unwrapped
from ocr_rt.policy.columns import (
    ACTION,
    JOINT_SPEEDS,
    JOINTS,
    POSE_NAMES,
    STATE,
    Columns,
    VectorNames,
    numbered,
    states_of,
)
from ocr_rt.policy.conventions import Conventions
from ocr_rt.policy.spec import Wrap
from ocr_rt.rig import FRANKA_HAND, HUMAN, UNLIMITED, CameraSpec, Rig
from ocr_rt.terminal.output import progress, say

_PAUSED_JOINTS, _PAUSED_TOOL = 0.1, 0.04  # rad/s in every joint; or, where they are not known, m/s
_WIDTH, _CLOSED = 7, 8  # in a state's row


@dataclass(frozen=True)
class Demonstration:
    index: int
    episode: Episode
    stored: Columns  # in the data's own units
    poses: Columns | None  # the same as a recording would hold it; None if too little is declared to read it so
    of_a_person: bool = False

    @property
    def length(self) -> int:
        return len(self.stored[STATE])

    @property
    def fps(self) -> float:
        return self.episode.first.fps

    @cached_property
    def states(self) -> list[RobotState]:
        assert self.poses is not None
        return states_of(self.poses)

    @property
    def paused(self) -> np.ndarray:
        """bool (T): where a robot has stopped. A person's pauses mean nothing."""
        assert self.poses is not None
        if self.of_a_person:
            return np.zeros(self.length, bool)
        if JOINT_SPEEDS in self.poses:
            return np.abs(self.poses[JOINT_SPEEDS]).max(axis=1) < _PAUSED_JOINTS
        return np.linalg.norm(np.gradient(self.poses[STATE][:, :3], axis=0), axis=1) * self.fps < _PAUSED_TOOL


@dataclass(frozen=True)
class Demonstrations:
    episodes: Sequence[Demonstration]
    rig: Rig
    fps: float
    names: VectorNames  # of the stored states' and actions' values
    conventions: Conventions | None  # None where the stored numbers are poses as ocr-rt writes them
    wraps: Mapping[str, tuple[Wrap, ...]] = field(default_factory=dict)  # by column: the angles that were unwrapped

    @property
    def of_a_person(self) -> bool:
        return self.episodes[0].of_a_person

    @property
    def has_poses(self) -> bool:
        return self.episodes[0].poses is not None


def read_demonstrations(
    paths: Sequence[Path], exclude: str, declare: Sequence[str], pipeline: Pipeline
) -> Demonstrations:
    """The `pipeline` finds the objects that a person grasps."""
    sources = [open_source(path, pipeline.manifest.perception.cameras) for path in paths]
    first, excluded = sources[0], parse_episodes(exclude, sum(source.catalogue.total for source in sources))
    conventions = _conventions(first, declare)
    for source in sources:
        _require_fit(source, first, pipeline.manifest)
    hands = None
    if first.catalogue.of_a_person:
        from .by_hand import HandReader

        hands = HandReader(pipeline)

    episodes = list[Demonstration]()
    wanted = {number: each for number, each in number_episodes(sources).items() if number not in excluded}
    for number, (source, episode) in progress(wanted.items(), "Reading demonstrations", len(wanted)):
        try:
            if hands:
                columns = hands(episode.first)
                episodes.append(Demonstration(number, episode, columns, columns, of_a_person=True))
            else:
                episodes.append(_robots_demonstration(number, episode, conventions, episodes[0] if episodes else None))
        except SourceError as error:
            say(f"Leaving out episode {number}, of {source.path}. {error}")
    if not episodes:
        raise SourceError("No episode is left to train on. Record some, or exclude fewer.")
    rig = _persons_rig(sources) if hands else _robots_rig(first, conventions)
    names = _names(first, episodes[0]) if conventions else POSE_NAMES
    if conventions and conventions.readable:
        conventions = conventions.fitted_to([each.stored for each in episodes])
    demonstrations = Demonstrations(episodes, rig, first.first.fps, names, conventions)
    return demonstrations if demonstrations.has_poses else _with_angles_unwrapped(demonstrations)


def _with_angles_unwrapped(demonstrations: Demonstrations) -> Demonstrations:
    stored = [each.stored for each in demonstrations.episodes]
    wraps = {name: find_wraps(np.vstack([columns[name] for columns in stored])) for name in (STATE, ACTION)}
    episodes = [
        replace(each, stored={**each.stored, **{name: unwrapped(each.stored[name], wraps[name]) for name in wraps}})
        for each in demonstrations.episodes
    ]
    return replace(demonstrations, episodes=episodes, wraps=wraps)


def parse_episodes(text: str, total: int) -> set[int]:
    episodes: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < total:
            raise UsageError(f"--exclude {part!r} is not among episodes 0 to {total - 1}. Write them as 3,7,10-12.")
        episodes.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return episodes


def _conventions(source: Source, declare: Sequence[str]) -> Conventions | None:
    setup = source.catalogue.setup
    if not source.catalogue.of_a_person and (setup is None or setup.vectors):
        return Conventions.parse(declare, source.catalogue.declared)
    if declare:
        raise UsageError(f"{source.path} is a recording, whose conventions are known. Leave --declare out.")
    return None


def _require_fit(source: Source, first: Source, plan: Manifest) -> None:
    catalogue, episode = source.catalogue, next(iter(source.episodes.values()))
    if episode.columns is None and not catalogue.of_a_person:
        raise SourceError(
            f"{source.path} is a {catalogue.kind}, with no robot states and no depth. Use `ocr-rt record`, or Record3D."
        )
    for camera, video in zip(plan.perception.cameras, episode.views.values(), strict=True):
        require_view(plan.perception, camera, video.width, video.height, str(video.path))
    has_other_rate = source.first.fps != first.first.fps and not catalogue.of_a_person
    if catalogue.kind != first.catalogue.kind or has_other_rate:
        raise SourceError(f"{source.path} is of another kind or rate than {first.path}. Train on them apart.")
    if catalogue.setup and first.catalogue.setup:
        if catalogue.setup.vectors != first.catalogue.setup.vectors:
            raise SourceError(f"{source.path} has other states or actions than {first.path}. Train on them apart.")
        expected = first.catalogue.setup.rig.with_cameras(first.cameras)
        if plan.rig and plan.rig.cameras and plan.rig.robot != HUMAN:
            expected = plan.rig
        if differing := catalogue.setup.rig.with_cameras(source.cameras).differences(expected):
            raise SourceError(
                f"{source.path} was recorded with another {' and '.join(differing)} than the plan was made for. "
                "Teach a plan from these demonstrations."
            )


def _robots_demonstration(
    number: int, episode: Episode, conventions: Conventions | None, earlier: Demonstration | None
) -> Demonstration:
    columns = episode.columns() if episode.columns else {}
    if missing := [name for name in (STATE, ACTION) if name not in columns]:
        raise SourceError(f"Its table has no {missing[0]}.")
    if not all(np.isfinite(column).all() for column in columns.values()):
        raise SourceError("Its table holds values that are not finite.")
    frames, rows = min(video.frames for video in episode.views.values()), len(columns[STATE])
    if not 2 <= rows <= frames:
        raise SourceError(f"Its video has {frames} frames, and its table {rows} rows.")

    if conventions is None:
        _require_widths(columns, len(POSE_NAMES.state), len(POSE_NAMES.action))
        return Demonstration(number, episode, columns, _measured(columns))
    poses = conventions.convert(columns, episode.first.fps) if conventions.readable else None
    if earlier:
        _require_widths(columns, earlier.stored[STATE].shape[1], earlier.stored[ACTION].shape[1])
    return Demonstration(number, episode, columns, poses)


def _require_widths(columns: Columns, state: int, action: int) -> None:
    for name, width in (STATE, state), (ACTION, action):
        if columns[name].shape[1] != width:
            raise SourceError(f"Its {name} has {columns[name].shape[1]} values, not {width}.")


def _measured(columns: Columns) -> Columns:
    """Without what a converted recording holds in place of a measurement: joints of zero, and in format 1 a gripper's
    width that is exactly 8 cm when it is open and 0 when it is closed."""
    measured, states = dict(columns), columns[STATE].copy()
    if JOINTS in columns and not columns[JOINTS].any():
        measured = {name: column for name, column in columns.items() if name not in (JOINTS, JOINT_SPEEDS)}
    if np.array_equal(states[:, _WIDTH], np.where(states[:, _CLOSED], 0, np.float32(0.08))):
        states[:, _WIDTH] = 0
    return measured | {STATE: states}


def _names(source: Source, example: Demonstration) -> VectorNames:
    def of(column: str, prefix: str) -> tuple[str, ...]:
        given, width = tuple(source.catalogue.names.get(column, ())), example.stored[column].shape[1]
        return given if len(given) == width else numbered(prefix, width)

    return VectorNames(state=of(STATE, "state"), action=of(ACTION, "action"))


def _persons_rig(sources: Sequence[Source]) -> Rig:
    """Any arm with a Franka Hand, and any calibrated camera; or the simulator's, if it was the phone."""
    task, video = next(filter(None, (source.catalogue.filmed_task for source in sources)), None), sources[0].first
    camera = CameraSpec(name=sources[0].cameras[0], device="sim:front", width=video.width, height=video.height)
    cameras = (camera,) if task else ()
    return Rig(robot=HUMAN, sim_task=task, flange_from_tool=FRANKA_HAND, limits=UNLIMITED, cameras=cameras)


def _robots_rig(source: Source, conventions: Conventions | None) -> Rig:
    setup = source.catalogue.setup
    if setup and not (conventions and conventions.declared):
        return setup.rig.with_cameras(source.cameras)
    assert conventions is not None
    robot = conventions.declared.get("robot", "undeclared")
    return Rig(robot=robot, flange_from_tool=conventions.flange_from_tool, limits=UNLIMITED)
