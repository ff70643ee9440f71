"""The point clouds of a demonstration's sampled frames, made by the plan's own graphs."""

from collections.abc import Iterator, Sequence

import numpy as np

from ocr_rt.episodes.recording import STATE
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame, placed
from ocr_rt.perception.cloud import distances
from ocr_rt.pipeline import Pipeline
from ocr_rt.rig import Rig
from ocr_rt.storage.cache import cached_arrays
from ocr_rt.storage.checksums import checksum, fingerprint

from .demonstrations import Demonstration
from .targets import Arrays, Lesson

_REVISION = 2  # of the cloud; raising it retires what is cached


class CloudEncoder:
    def __init__(self, pipeline: Pipeline, rig: Rig, by_hand: bool) -> None:
        self._pipeline, self._cameras = pipeline, () if by_hand else rig.cameras
        if not by_hand and not (
            rig.cameras and all(each.intrinsics and each.mount_from_camera for each in rig.cameras)
        ):
            raise SourceError(
                "A point cloud needs a recording whose cameras were calibrated. Run `ocr-rt calibrate hand-eye --rig`, "
                "and record again; or train with --inputs slots."
            )

    def __call__(self, lesson: Lesson) -> Arrays:
        """points (T, k, P, 4), the where that each camera has `seen` (T, V, k, 10), and which object the places
        are `aimed` at (T, k)."""
        demonstration, pipeline = lesson.demonstration, self._pipeline

        def encode() -> Arrays:
            pipeline.reset()
            rows = [
                (pipeline.points(frames), pipeline.program.results["where"].copy())
                for frames in self._frames(demonstration, lesson.frames)
            ]
            return dict(zip(("points", "seen"), map(np.array, zip(*rows, strict=True)), strict=True))

        checksums = [(footage.checksum, footage.depth_checksum) for footage in demonstration.episode.views.values()]
        states = checksum(demonstration.columns[STATE].tobytes()) if self._cameras else None  # for a wrist camera
        made_by = _REVISION, pipeline.manifest.perception.id, pipeline.backend.shortcuts, self._cameras
        arrays = cached_arrays("clouds", fingerprint(made_by, checksums, states, lesson.frames), encode)
        return arrays | {"aimed": _aimed(arrays["points"], lesson.arrays["places"][:, -1, :3])}

    def _frames(self, demonstration: Demonstration, numbers: Sequence[int]) -> Iterator[dict[str, Frame]]:
        names, views = self._pipeline.manifest.perception.cameras, demonstration.episode.views.values()
        for number, *frames in zip(numbers, *(footage.with_depth(numbers) for footage in views), strict=True):
            if self._cameras:
                state = demonstration.states[number]
                frames = [placed(frame, camera, state) for frame, camera in zip(frames, self._cameras, strict=True)]
            yield dict(zip(names, frames, strict=True))


def _aimed(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The object that lies nearest a target when the tool sets out for it; later that is the one in the gripper."""
    aimed, first_seen = np.zeros(points.shape[:2], np.float32), (points[:, :, 0, 3] > 0).argmax(axis=0)
    for row, target in enumerate(targets):
        if row == 0 or not np.array_equal(target, targets[row - 1]):
            nearest = distances(points[np.maximum(row, first_seen), np.arange(len(first_seen))], target).argmin()
        aimed[row, nearest] = 1
    return aimed
