"""The describer teaches the student what its objects look like."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from ocr_rt import _kernels
from ocr_rt.engines.graphs import Files
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import frames_through
from ocr_rt.errors import PlanError
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image, resize_input
from ocr_rt.perception.slots import LOOK
from ocr_rt.perception.spec import Normalisation
from ocr_rt.terminal.output import progress

from ..models.student import Student, scores_of
from ..ridge import ridge
from .labelling import shrunk, teaching_backend

_FRAMES = 80  # from all episodes, since SAM's few may not show each look
_JUDGED = 5  # one sighting in this many chooses the fit's penalty


@dataclass(frozen=True)
class Lesson:
    describer: Files
    scale: Normalisation
    videos: Sequence[Footage]


@torch.no_grad()
def teach_looks(student: Student, objects: int, size: tuple[int, int], lesson: Lesson) -> None:
    """Sets its head. `size` is its input's height and width.

    The head is linear, so it can be applied before the pooling. It is the least-squares fit from an object's pooled
    maps to the describer's vector, kept to the LOOK directions in which that varies most. It learns how each object
    differs from its own mean, since a slot already says which object it is.
    """
    sightings = list(_sightings(student, objects, size, lesson))
    if len(sightings) < 2 * _JUDGED:
        return  # a student that finds nothing; the review says so
    slots, maps, vectors = (np.array(column) for column in zip(*sightings, strict=True))
    mean = maps.mean(axis=0)
    for slot in np.unique(slots):
        own = slots == slot
        maps[own] -= maps[own].mean(axis=0)
        vectors[own] -= vectors[own].mean(axis=0)
        vectors[own] /= vectors[own].std() + 1e-9  # so that a small object counts as much as a large one
    spread = maps.std(axis=0) + 0.1 * maps.std() + 1e-9
    maps /= spread

    judged = np.arange(len(maps)) % _JUDGED == 0
    errors = np.square(maps[judged] @ ridge(maps[~judged], vectors[~judged]) - vectors[judged]).sum(axis=(1, 2))
    weights = ridge(maps, vectors)[errors.argmin()]
    directions = np.linalg.svd(maps @ weights, full_matrices=False)[2][:LOOK]
    head = np.zeros((LOOK, len(mean)))
    head[: len(directions)] = directions @ weights.T / spread
    student.looks.weight.copy_(torch.from_numpy(head)[..., None, None])
    student.looks.get_parameter("bias").copy_(torch.from_numpy(-head @ mean))


def _sightings(
    student: Student, objects: int, size: tuple[int, int], lesson: Lesson
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Of each object that the student finds: its slot, its pooled maps and its vector."""
    describer = _quickest_describer(lesson)
    for rgb in progress(frames_through(lesson.videos, _FRAMES), "Learning looks from the describer", _FRAMES):
        rgb = shrunk(rgb)
        logits, maps = student(torch.from_numpy(resize_input(rgb, *size)))
        labels, pooled = np.empty(rgb.shape[:2], np.uint8), np.empty((objects, maps.shape[1]), np.float32)
        _kernels.paint_labels(scores_of(logits).contiguous().numpy(), labels, rgb)
        _kernels.roi_pool_labels(maps[0].permute(1, 2, 0).contiguous().numpy(), labels, pooled)
        if len(seen := np.flatnonzero(pooled.any(axis=1))):
            yield from zip(seen.tolist(), pooled[seen], describer.objects(rgb, labels, seen), strict=True)


def _quickest_describer(lesson: Lesson) -> Describer:
    """Its precision is not checked: a fit averages small errors away."""
    backend = teaching_backend()
    if "int16" in backend.precisions("describer"):
        with suppress(PlanError):  # it is no network for that
            sparse = backend.taking(Shortcuts(precisions={"describer": "int16"}))
            return Describer(lesson.describer, Image(sparse, 1, 1), lesson.scale)
    return Describer(lesson.describer, Image(backend, 1, 1), lesson.scale)
