"""A person's demonstration, as a robot's would have been: a tool that points down and opens and closes."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import SourceError
from ocr_rt.pipeline import Pipeline
from ocr_rt.policy.columns import ACTION, STATE, Columns
from ocr_rt.terminal.output import say

from ..hands.grasp_file import corrected_grasps, grasps_file, write_grasps
from ..hands.grasps import find_grasps
from ..hands.landmarks import Landmarker
from ..hands.tool import ToolTrack, track_tool
from .clouds import persons_clouds
from .samples import look_stride

_DOWN = [1, 0, 0, 0]


class HandReader:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._landmarker = pipeline, cache(Landmarker)

    def __call__(self, footage: Footage) -> Columns:
        """A recording's columns, up to the last release; or to where the hand is last seen, if it keeps hold."""
        track, path = track_tool(footage, self._landmarker), grasps_file(footage.path)
        events = corrected_grasps(footage)
        if events is None:
            events = find_grasps(track, footage.fps, *self._objects(footage))
            try:
                if events:
                    write_grasps(path, events, footage.checksum)
            except OSError as error:
                say(f"The grasps cannot be written down for correction. {error}")
        if not events:
            raise SourceError(
                f"No grasp of a named object is found. Write `grasp FRAME` and `release FRAME` in {path}."
            )
        return _columns(track, events)

    def _objects(self, footage: Footage) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's cloud, and which objects are visible."""
        looks, frames, stride = persons_clouds(self._pipeline, footage), np.arange(footage.frames), look_stride(footage)
        visible = looks["seen"][frames // stride, 0, :, -1] > 0
        return looks["points"][frames // stride], visible & (frames % stride == 0)[:, None]


def _columns(track: ToolTrack, events: Sequence[int]) -> Columns:
    """Before the hand is in view, the tool waits where it appears. It has no joints, and its width is not known."""
    keeps_hold = len(events) % 2 == 1
    count = max(events[-1] + 2, track.last + 1) if keeps_hold else events[-1] + 2
    count = min(count, len(track.positions))
    frames = np.minimum(np.arange(count + 1), len(track.positions) - 1)
    poses = np.column_stack([track.positions[frames], np.tile(_DOWN, (count + 1, 1))])
    closed = np.searchsorted(np.minimum(events, count - 2), np.arange(count + 1)) % 2
    unknown = np.zeros(count + 1)
    return {
        STATE: np.column_stack([poses, unknown, closed, unknown])[:count],
        ACTION: np.column_stack([poses, closed])[1:],
    }
