"""Labelling frames with `track`. Each label is kept on disk as soon as it is made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ocr_rt.engines.backend import Backend
from ocr_rt.engines.graphs import Files
from ocr_rt.engines.select import first_working
from ocr_rt.episodes.cluster import Cluster
from ocr_rt.episodes.footage import Footage
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.image import Image
from ocr_rt.perception.track import Track
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import progress, say

from .schedule import Run

_REVISION = 4  # of the labelling method; raising it retires what is cached
_BESIDE, _UNCHANGED = 15, 20  # pixels across; grey levels
_KEPT_PIXELS = 640 * 480  # twice the student's size each way


@dataclass(frozen=True, eq=False)
class Example:
    video: Footage
    frame: int
    rgb: np.ndarray  # uint8 (H, W, 3)
    labels: np.ndarray  # uint8 (H, W). An object with no pixels is unknown: hidden, missed, or its mask dropped.
    fixed: tuple[int, ...] = ()  # the slots that the user corrected here

    def shows(self, objects: int) -> np.ndarray:
        """bool (objects)"""
        return np.bincount(self.labels.ravel(), minlength=objects + 1)[1:] > 0


@dataclass
class Labeller:
    """`reference` and `fixes` hold the labels of the frames that were pointed at, and `found` of those in which objects
    were found by name. `key` names all that they, and the labels that follow from them, depend on."""

    files: Files  # of a `track` plan
    reference: np.ndarray
    fixes: Mapping[tuple[Footage, int], np.ndarray]
    found: Mapping[tuple[Footage, int], np.ndarray]
    key: str
    detect: Detect | None = None  # one that is loaded already

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("files", "reference", "fixes", "found", "key")}

    def label(self, runs: Sequence[Run], cluster: Cluster) -> list[Example]:
        total = sum(len(run.frames) for run in runs)
        examples, reused = zip(*progress(cluster.spread(self, runs), "Labelling with SAM", total), strict=True)
        if any(reused):
            say(f"{sum(reused)} of {total} labels were reused from an earlier run.")
        return list(examples)

    def __call__(self, run: Run) -> Iterator[tuple[Example, bool]]:
        """Each with whether its labels were in the cache."""
        folder = cache_folder("labels") / fingerprint(_REVISION, self.key, run.video.checksum, run.frames)
        paths = [folder / f"{frame:06d}.png" for frame in run.frames]
        done = next((index for index, path in enumerate(paths) if not path.exists()), len(paths))
        numbers, fixes = sorted(run.frames), self.fixes
        rgbs = dict(zip(numbers, map(shrunk, run.video.read(numbers)), strict=True))
        given = self.reference if run.from_reference else self.found.get((run.video, run.frames[0]))
        known = None if given is None else shrunk(given)
        tracked = None  # the last frame that the tracker saw, and its labels
        for index, (frame, path) in enumerate(zip(run.frames, paths, strict=True)):
            rgb, fix = rgbs[frame], shrunk(fixes[run.video, frame]) if (run.video, frame) in fixes else None
            if index < done:
                labels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
                if index == done - 1 < len(paths) - 1:  # the tracker resumes from here
                    tracked = rgb, self._track(rgb, fix, start=True, known=labels)
            else:
                if tracked is None or fix is not None or not _still_holds(*tracked, rgb, objects=self.reference.max()):
                    tracked = rgb, self._track(rgb, fix, start=tracked is None, known=known)
                write_bytes(path, cv2.imencode(".png", labels := tracked[1])[1].tobytes())
            slots = () if fix is None else tuple(int(each) - 1 for each in np.unique(fix[fix > 0]))
            yield Example(run.video, frame, rgb, labels, slots), index < done

    @cached_property
    def _tracker(self) -> tuple[Track, Image]:
        detect = self.detect or Detect.load(self.files, Image(teaching_backend(), 1, 1))
        return Track(self.files, detect, most_zoom=1), detect.image  # objects move too far between labelled frames

    def _track(self, rgb: np.ndarray, fix: np.ndarray | None, start: bool, known: np.ndarray | None) -> np.ndarray:
        tracker, image = self._tracker
        if start:
            tracker.reset()
        labels = image.labelled(rgb, lambda: tracker.locate(known if start else None, fix))
        return labels if fix is None else np.where(fix > 0, fix, labels * ~np.isin(labels, fix))


def teaching_backend() -> Backend:
    """Not TensorRT: building its engines would take longer than the labelling."""
    return first_working(["torch", "openvino"])


def _still_holds(old: np.ndarray, labels: np.ndarray, rgb: np.ndarray, objects: int) -> bool:
    """Whether every object is labelled, and nothing has changed on or beside any of them."""
    if len(np.unique(labels)) <= objects:
        return False
    near = cv2.dilate(labels, np.ones((_BESIDE, _BESIDE), np.uint8)) > 0
    return bool(cv2.absdiff(cv2.blur(rgb, (5, 5)), cv2.blur(old, (5, 5)))[near].max() <= _UNCHANGED)


def shrunk(picture: np.ndarray) -> np.ndarray:
    """Bounds the memory that examples take, whatever the camera."""
    scale = min(1.0, (_KEPT_PIXELS / (picture.shape[0] * picture.shape[1])) ** 0.5)
    method = cv2.INTER_LINEAR if picture.ndim == 3 else cv2.INTER_NEAREST_EXACT
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method)
