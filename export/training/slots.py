"""The slots of a demonstration's sampled frames, made by the plan's own graphs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ocr_rt.episodes.footage import Footage
from ocr_rt.observation import Frame
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image, Window
from ocr_rt.perception.slots import SKEW, WHERE, where_and_skew
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.memory import Memory
from ocr_rt.storage.cache import cached_arrays
from ocr_rt.storage.checksums import fingerprint

from .samples import Arrays, EpisodeSamples

_LEAST_CROP = 0.9  # of each side
_CROPPED = 1 / 3  # of the frames; each costs a frame's time again


class SlotEncoder:
    """Results are kept on disk, so that an interrupted or repeated `train` does not encode an episode again."""

    def __init__(self, plan: Plan, pipeline: Pipeline, appearance: str, crop: bool) -> None:
        self._plan, self._pipeline, self._appearance = plan, pipeline, appearance
        self._describes = appearance == "describer"
        self._crop = crop and self._describes

    def __call__(self, samples: EpisodeSamples) -> Arrays:
        """where (T, V, k, 10), and with any appearance looks (T, V, k, D). If it describes, also vectors
        (T, V, k + 1, D); and `cropped`, for some frames the vectors of a random window. A where is never cropped: a
        policy aims by it. Chunks also get the skew (T, V, k, 4), and what is remembered at each frame."""
        cameras, videos = self._plan.manifest.perception.cameras, samples.demonstration.episode.views.values()
        views = [self._view(camera, video, samples.frames) for camera, video in zip(cameras, videos, strict=True)]
        slots = {name: np.stack([view[name] for view in views], axis=1) for name in views[0]}
        if self._describes:
            slots["looks"] = slots["vectors"][:, :, 1:]
        elif self._appearance == "none":
            slots.pop("looks", None)
        if samples.are_chunks:
            times = np.array(samples.frames) / samples.demonstration.fps
            return slots | remembered(times, slots["where"], slots["skew"], samples.arrays["state"])
        del slots["skew"]
        return slots

    @cached_property
    def _describer(self) -> Describer:
        """Its own, which reuses nothing: no two windows are alike."""
        backend = self._pipeline.backend
        backend = backend.taking(backend.shortcuts.model_copy(update={"reuse": None}))
        return Describer(self._plan.files, Image(backend, 1, 1), self._plan.manifest.perception.what_normalisation)

    def _view(self, camera: str, video: Footage, frames: Sequence[int]) -> Arrays:
        def encode() -> Arrays:
            self._pipeline.reset()
            random = np.random.default_rng(int(video.checksum[:8], 16))
            rows = [self._row(camera, frame, random) for frame in video.frames_at(frames)]
            return {name: np.array([row[name] for row in rows]) for name in rows[0]}

        shortcuts = self._pipeline.backend.shortcuts
        made_by = (
            self._plan.manifest.perception.id,
            shortcuts if self._describes else shortcuts.of_locator(),
            WHERE,
            SKEW,
        )
        return cached_arrays("slots", fingerprint(made_by, self._describes, self._crop, video.checksum, frames), encode)

    def _row(self, camera: str, frame: Frame, random: np.random.Generator) -> Arrays:
        objects = len(self._plan.manifest.perception.objects)
        if not self._describes:
            slots = self._pipeline.glance(frame.rgb, camera)
            where, skew = where_and_skew(slots.labels, objects)
            return {"where": where, "skew": skew} | ({} if slots.looks is None else {"looks": slots.looks})
        slots = self._pipeline.encode(frame.rgb, time=frame.time, camera=camera)
        where, skew = where_and_skew(slots.labels, objects)
        cropped = slots
        if self._crop and random.random() < _CROPPED:
            window = random_window(random, *frame.rgb.shape[1::-1])
            cropped = self._describer.slots(slots.names, frame.rgb, slots.labels, 0, window)
        return {"vectors": slots.vectors, "where": where, "skew": skew, "cropped": cropped.vectors}


def remembered(times: np.ndarray, wheres: np.ndarray, skews: np.ndarray, states: np.ndarray) -> Arrays:
    """What a policy that looked at each of these frames would have recalled there."""
    memory, rows = Memory(*wheres.shape[1:3]), []
    for time, where, skew, state in zip(times.tolist(), wheres, skews, states, strict=True):
        rows.append(memory.recall(time, state))
        memory.add(time, where, skew, state)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def random_window(random: np.random.Generator, width: int, height: int) -> Window:
    size = np.ceil(random.uniform(_LEAST_CROP, 1) * np.array([width, height])).astype(int)
    corner = random.integers([width, height] - size + 1)
    return *corner.tolist(), *(corner + size).tolist()
