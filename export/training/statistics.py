"""What the demonstrations say about a normal run. A real arm is held when a run stops looking like them."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.control.view_check import pack_view, view_file
from ocr_rt.engines.graphs import Files
from ocr_rt.episodes.source import sample_frames
from ocr_rt.policy.spec import DemonstrationStatistics, ToolRanges

from .demonstrations import Demonstrations
from .ranges import typical_start
from .samples import Arrays, EpisodeSamples

_VIEW_FRAMES = 15
_THINNEST_GRASP = 0.005  # m; a hand's track does not say, and fingers that close further hold nothing that depth shows
_SLOWER = 3  # times a hand's time, that an arm takes


def visibility(encoded: Arrays) -> np.ndarray | None:
    """bool (T, k): whether some camera sees each object. None for inputs that do not say."""
    where = encoded.get("where", encoded.get("seen"))
    return None if where is None else where[..., -1].max(axis=1) > 0


def statistics_of(
    demonstrations: Demonstrations, episodes: Sequence[EpisodeSamples], encoded: Sequence[Arrays], tool: ToolRanges
) -> DemonstrationStatistics:
    slower = _SLOWER if demonstrations.of_a_person else 1
    shown = [each.demonstration for each in episodes]
    unseen, seen_first = [], []
    for samples, visible in zip(episodes, map(visibility, encoded), strict=True):
        if visible is not None:
            unseen.append(_longest_unseen(samples, visible))
            seen_first.append(visible[0])
    widths = [state.gripper_width for each in shown for state in each.states]
    return DemonstrationStatistics(
        workspace=tool.limits.workspace,
        start=tool.start,
        starts_closed=typical_start(demonstrations).states[0].gripper_closed,
        longest_episode=slower * max(each.length / each.fps for each in shown),
        narrowest_grip=_THINNEST_GRASP if demonstrations.of_a_person else min(widths),
        longest_unseen=tuple(slower * np.max(unseen, axis=0)) if unseen else (),
        seen_at_start=tuple((np.mean(seen_first, axis=0) > 0.5).tolist()) if seen_first else (),
    )


def _longest_unseen(samples: EpisodeSamples, visible: np.ndarray) -> list[float]:
    """For each object, the most seconds from one sample in which it is seen to the next."""
    frames, demonstration = np.array(samples.frames), samples.demonstration
    return [np.diff([0, *frames[seen], demonstration.length]).max() / demonstration.fps for seen in visible.T]


def views_of(episodes: Sequence[EpisodeSamples], cameras: Sequence[str]) -> Files:
    """For each camera, the median of frames from all through the demonstrations: the scene, less what moves."""
    videos = zip(*(each.demonstration.episode.views.values() for each in episodes), strict=True)
    return {
        view_file(name): pack_view(sample_frames(own, _VIEW_FRAMES)) for name, own in zip(cameras, videos, strict=True)
    }
