"""The point clouds of a demonstration's sampled frames, made by the plan's own graphs."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import SourceError
from ocr_rt.observation import Frame, placed
from ocr_rt.perception.cloud import distances
from ocr_rt.pipeline import Pipeline
from ocr_rt.policy.columns import STATE
from ocr_rt.storage.cache import cached_arrays
from ocr_rt.storage.checksums import checksum, fingerprint

from .demonstrations import Demonstration, Demonstrations
from .samples import Arrays, EpisodeSamples, look_stride

_REVISION = 2  # of the cloud; raising it retires what is cached


class CloudEncoder:
    def __init__(self, pipeline: Pipeline, demonstrations: Demonstrations) -> None:
        self._pipeline, self._cameras = pipeline, demonstrations.rig.cameras
        is_calibrated = self._cameras and all(each.intrinsics and each.mount_from_camera for each in self._cameras)
        if not (demonstrations.of_a_person or is_calibrated):
            raise SourceError(
                "A point cloud needs a recording whose cameras were calibrated. Run `ocr-rt calibrate hand-eye --rig`, "
                "and record again; or train with --inputs slots."
            )

    def __call__(self, samples: EpisodeSamples) -> Arrays:
        """points (T, k, P, 4), the where that each camera has `seen` (T, V, k, 10), and which object the actions
        are `aimed` at (T, k)."""
        demonstration = samples.demonstration
        if demonstration.of_a_person:
            video = demonstration.episode.first
            latest = np.array(samples.frames) // look_stride(video)
            arrays = {name: rows[latest] for name, rows in persons_clouds(self._pipeline, video).items()}
        else:
            states = checksum(demonstration.stored[STATE].tobytes())  # which place a wrist camera
            arrays = _clouds(
                self._pipeline,
                demonstration.episode.views.values(),
                lambda: self._placed_frames(demonstration, samples.frames),
                key=(self._cameras, states, samples.frames),
            )
        return arrays | {"aimed": _aimed(arrays["points"], samples.arrays["actions"][:, -1, :3])}

    def _placed_frames(self, demonstration: Demonstration, numbers: Sequence[int]) -> Iterator[list[Frame]]:
        videos = [video.with_depth(numbers) for video in demonstration.episode.views.values()]
        for number, *frames in zip(numbers, *videos, strict=True):
            state = demonstration.states[number]
            yield [placed(frame, camera, state) for frame, camera in zip(frames, self._cameras, strict=True)]


def persons_clouds(pipeline: Pipeline, video: Footage) -> Arrays:
    """Of every `look_stride`-th frame. Finding the grasps and training the policy both use them."""
    numbers = range(0, video.frames, look_stride(video))
    return _clouds(pipeline, [video], lambda: ([frame] for frame in video.with_depth(numbers)), key=numbers)


def _clouds(
    pipeline: Pipeline, videos: Iterable[Footage], frames: Callable[[], Iterable[Sequence[Frame]]], key: object
) -> Arrays:
    def encode() -> Arrays:
        pipeline.reset()
        points, seen = [], []
        for views in frames():
            points.append(pipeline.points(dict(zip(pipeline.manifest.perception.cameras, views, strict=True))))
            seen.append(pipeline.trace().where)
        return {"points": np.array(points), "seen": np.array(seen)}

    made_by = _REVISION, pipeline.manifest.perception.id, pipeline.backend.shortcuts
    contents = [(video.checksum, video.depth_checksum) for video in videos]
    return cached_arrays("clouds", fingerprint(made_by, contents, key), encode)


def _aimed(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The object that lies nearest a target when the tool sets out for it; later that is the one in the gripper."""
    aimed = np.zeros(points.shape[:2], np.float32)
    first_seen = (points[:, :, 0, 3] > 0).argmax(axis=0)
    for row, target in enumerate(targets):
        if row == 0 or not np.array_equal(target, targets[row - 1]):
            clouds = points[np.maximum(row, first_seen), np.arange(len(first_seen))]
            nearest = distances(clouds, target).argmin()
        aimed[row, nearest] = 1
    return aimed
