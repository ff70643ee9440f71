"""Labelling frames with `track`. Each label is kept on disk as soon as it is made."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ocr_rt.files import cache_folder, file_checksum, fingerprint, write_bytes
from ocr_rt.perception.image import Image
from ocr_rt.perception.track import Track
from ocr_rt.terminal import progress, say

from .schedule import Run

_REVISION = 1  # of the labelling method; raising it retires what is cached
_BESIDE, _UNCHANGED = 15, 20  # pixels across; grey levels
_KEPT_PIXELS = 640 * 480  # twice the student's size each way


@dataclass(frozen=True, eq=False)
class Example:
    rgb: np.ndarray  # uint8 (H, W, 3)
    labels: np.ndarray  # uint8 (H, W). An object with no pixels is unknown: hidden, missed, or its mask dropped.


def label(
    runs: Sequence[Run], image: Image, open_tracker: Callable[[], Track], reference: np.ndarray, key: str
) -> list[Example]:
    """`reference` holds the reference frame's labels, and `key` names all else that labels depend on."""
    tracker, reused = cache(open_tracker), 0

    def track(rgb: np.ndarray, start: bool = False, known: np.ndarray | None = None) -> Example:
        if start:
            tracker().reset()
        image.show(rgb)
        tracker().locate(known)
        return Example(rgb, image.labels.download().copy())

    def examples(run: Run) -> Iterator[Example]:
        nonlocal reused
        folder = cache_folder("labels") / fingerprint(_REVISION, key, file_checksum(run.video.path), run.frames)
        paths = [folder / f"{frame:06d}.png" for frame in run.frames]
        done = next((index for index, path in enumerate(paths) if not path.exists()), len(paths))
        reused += done
        numbers = sorted(run.frames)
        rgbs = dict(zip(numbers, map(_shrunk, run.video.read(numbers)), strict=True))
        tracked = None  # the last example that the tracker made
        for index, (frame, path) in enumerate(zip(run.frames, paths, strict=True)):
            rgb = rgbs[frame]
            if index < done:
                example = Example(rgb, cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
                if index == done - 1 < len(paths) - 1:  # the tracker resumes from here
                    tracked = track(rgb, start=True, known=example.labels)
            else:
                if tracked is None:
                    example = tracked = track(rgb, start=True, known=_shrunk(reference) if run.from_reference else None)
                elif _still_holds(tracked, rgb, objects=reference.max()):
                    example = Example(rgb, tracked.labels)
                else:
                    example = tracked = track(rgb)
                write_bytes(path, cv2.imencode(".png", example.labels)[1].tobytes())
            yield example

    total = sum(len(run.frames) for run in runs)
    result = list(progress((example for run in runs for example in examples(run)), "Labelling with SAM", total))
    if reused:
        say(f"{reused} of {total} labels were reused from an earlier run.")
    return result


def _still_holds(example: Example, rgb: np.ndarray, objects: int) -> bool:
    """Whether every object is labelled, and nothing has changed on or beside any of them."""
    if len(np.unique(example.labels)) <= objects:
        return False
    near = cv2.dilate(example.labels, np.ones((_BESIDE, _BESIDE), np.uint8)) > 0
    return bool(cv2.absdiff(cv2.blur(rgb, (5, 5)), cv2.blur(example.rgb, (5, 5)))[near].max() <= _UNCHANGED)


def _shrunk(picture: np.ndarray) -> np.ndarray:
    """Bounds the memory that examples take, whatever the camera."""
    scale = min(1.0, (_KEPT_PIXELS / (picture.shape[0] * picture.shape[1])) ** 0.5)
    method = cv2.INTER_LINEAR if picture.ndim == 3 else cv2.INTER_NEAREST_EXACT
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method)
