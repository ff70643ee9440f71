"""What the demonstrations say about a normal run. The safety checks hold a policy to it."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.control.view_check import pack_view, view_file
from ocr_rt.engines.graphs import Files
from ocr_rt.episodes.source import sample_frames
from ocr_rt.policy.spec import Habits
from ocr_rt.rig import UNLIMITED, Workspace

from .targets import Arrays, Lesson

_WORKSPACE_MARGIN = 0.05  # m
_VIEW_FRAMES = 15
_SLOWER = 3  # times a hand's time, that an arm takes


def habits_of(lessons: Sequence[Lesson], encoded: Sequence[Arrays], by_hand: bool) -> Habits:
    """A person's say nothing of where in the robot's frame things lie, and a person is quicker."""
    episodes = [lesson.demonstration.states for lesson in lessons]
    positions = np.array([state.base_from_tool.position for states in episodes for state in states])
    starts = np.array([states[0].base_from_tool.position for states in episodes])
    typical = np.linalg.norm(starts - np.median(starts, axis=0), axis=1).argmin()
    unseen = [
        _longest_unseen(lesson, arrays.get("where", arrays.get("seen")))
        for lesson, arrays in zip(lessons, encoded, strict=True)
    ]
    wheres = [arrays.get("where", arrays.get("seen")) for arrays in encoded]
    first_seen = [where[0, ..., -1].max(axis=0) > 0 for where in wheres if where is not None]
    low, high = positions.min(axis=0) - _WORKSPACE_MARGIN, positions.max(axis=0) + _WORKSPACE_MARGIN
    seconds = max(len(each.demonstration.states) / each.demonstration.episode.first.fps for each in lessons)
    slower = _SLOWER if by_hand else 1
    return Habits(
        workspace=UNLIMITED.workspace if by_hand else Workspace(low=tuple(low), high=tuple(high)),
        start=None if by_hand else tuple(episodes[typical][0].base_from_tool.vector),
        starts_closed=episodes[typical][0].gripper_closed,
        longest_episode=slower * seconds,
        narrowest_grip=min(state.gripper_width for states in episodes for state in states),
        seen_at_start=tuple((np.mean(first_seen, axis=0) > 0.5).tolist()) if first_seen else (),
        longest_unseen=tuple(slower * np.max(unseen, axis=0)),
    )


def _longest_unseen(lesson: Lesson, where: np.ndarray | None) -> list[float]:
    """For each object, the most seconds from one sample in which some camera sees it to the next."""
    frames, end = np.array(lesson.frames), len(lesson.demonstration.states)
    fps = lesson.demonstration.episode.first.fps
    return (
        []
        if where is None
        else [np.diff([0, *frames[seen], end]).max() / fps for seen in where[..., -1].max(axis=1).T > 0]
    )


def views_of(lessons: Sequence[Lesson], cameras: Sequence[str]) -> Files:
    """For each camera, the median of frames from all through the demonstrations: the scene, less what moves."""
    views = zip(*(lesson.demonstration.episode.views.values() for lesson in lessons), strict=True)
    return {
        view_file(name): pack_view(sample_frames(each, _VIEW_FRAMES)) for name, each in zip(cameras, views, strict=True)
    }
