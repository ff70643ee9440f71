"""The slots of a demonstration's sampled frames, made by the plan's own graphs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image, Window
from ocr_rt.perception.slots import WHERE
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.storage.cache import cached_arrays
from ocr_rt.storage.checksums import fingerprint

from .targets import Arrays, Lesson

_LEAST_CROP = 0.9  # of each side
_CROPPED = 1 / 3  # of the frames; each costs a frame's time again


class Encoder:
    """Results are kept on disk, so that an interrupted or repeated `train` does not encode an episode again."""

    def __init__(self, plan: Plan, pipeline: Pipeline, crop: bool) -> None:
        self._plan, self._crop, self._pipeline = plan, crop, pipeline

    def __call__(self, lesson: Lesson) -> Arrays:
        """vectors (T, V, k + 1, D) and where (T, V, k, 10); and `cropped`, for some frames the vectors of a random
        window. A where is never cropped: a policy aims by it."""
        cameras, views = self._plan.manifest.perception.cameras, lesson.demonstration.episode.views.values()
        each = [self._view(camera, footage, lesson.frames) for camera, footage in zip(cameras, views, strict=True)]
        return {name: np.stack([view[name] for view in each], axis=1) for name in each[0]}

    @cached_property
    def _describer(self) -> Describer:
        """Its own, which reuses nothing: no two windows are alike."""
        backend = self._pipeline.backend
        backend = backend.taking(backend.shortcuts.model_copy(update={"reuse": None}))
        return Describer(self._plan.files, Image(backend, 1, 1), self._plan.manifest.perception.what_normalisation)

    def _view(self, camera: str, footage: Footage, frames: Sequence[int]) -> Arrays:
        def encode() -> Arrays:
            self._pipeline.reset()
            rows, random = [], np.random.default_rng(int(footage.checksum[:8], 16))
            for frame in footage.frames_at(frames):
                slots = self._pipeline.encode(frame.rgb, time=frame.time, camera=camera)
                rows.append({"vectors": slots.vectors, "where": slots.where, "cropped": slots.vectors})
                if self._crop and random.random() < _CROPPED:
                    window = random_window(random, footage.width, footage.height)
                    rows[-1]["cropped"] = self._describer.slots(slots.names, frame.rgb, slots.labels, 0, window).vectors
            return {name: np.array([row[name] for row in rows]) for name in rows[0]}

        perception = self._plan.manifest.perception.id, self._pipeline.backend.shortcuts, WHERE, self._crop
        return cached_arrays("slots", fingerprint(perception, footage.checksum, frames), encode)


def random_window(random: np.random.Generator, width: int, height: int) -> Window:
    size = np.ceil(random.uniform(_LEAST_CROP, 1) * np.array([width, height])).astype(int)
    corner = random.integers([width, height] - size + 1)
    return *corner.tolist(), *(corner + size).tolist()
