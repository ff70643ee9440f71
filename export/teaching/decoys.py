"""What a half-trained student takes for an object, such as a white arm for paper. It is then shown those more often."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ocr_rt.perception.image import resize_input
from ocr_rt.perception.slots import cover_of, masks_of

from ..models.student import Student, leads_of
from ..optimise import DEVICE
from .labelling import Example

_FAINT = 0.4  # of the lead that an object usually has; a place with more may be the object, which SAM missed
_BESIDE = 5  # cells of the student's output across, around a label


@dataclass(frozen=True, eq=False)
class Decoy:
    """A place that is not the object, though the student thinks so."""

    example: int
    slot: int
    place: np.ndarray  # x and y, in the example's pixels
    lead: float  # logits over the next class


def find_decoys(student: Student, examples: Sequence[Example], size: tuple[int, int]) -> list[Decoy]:
    """`size` is that of the student's input.

    A frame with no label for an object may yet show it. So a decoy is faint, and lies neither on a label nor where its
    object has lain in that episode; and an episode in which SAM never found the object has none.
    """
    leads = _leads(student, examples, size)
    objects, rows, columns = leads.shape[1:]
    covered = np.array([_covered(each.labels, objects, (columns, rows)) for each in examples])
    shown, peaks = covered.any(axis=(2, 3)), leads.max(axis=(2, 3))
    decoys = []
    for index, example in enumerate(examples):
        in_episode = covered[[each.video == example.video for each in examples]].any(axis=0)
        for slot in np.flatnonzero(in_episode.any(axis=(1, 2))):
            is_free = ~(covered[index].any(axis=0) | in_episode[slot])
            _, lead, _, cell = cv2.minMaxLoc(leads[index, slot] * is_free)
            if 0 < lead < _FAINT * np.median(peaks[shown[:, slot], slot]):
                place = (np.array(cell) + 0.5) * example.labels.shape[::-1] / (columns, rows)
                decoys.append(Decoy(index, int(slot), place, lead))
    return decoys


@torch.no_grad()
def _leads(student: Student, examples: Sequence[Example], size: tuple[int, int]) -> np.ndarray:
    """(examples, objects, rows, columns). It leaves the student in training mode."""
    student.eval()
    images = (torch.from_numpy(resize_input(each.rgb, *size)).to(DEVICE) for each in examples)
    leads = np.stack([leads_of(student(image)[0])[0].cpu().numpy() for image in images])
    student.train()
    return leads


def _covered(labels: np.ndarray, objects: int, size: tuple[int, int]) -> np.ndarray:
    """bool (objects, rows, columns): the cells on or beside each label."""
    beside = np.ones((_BESIDE, _BESIDE), np.uint8)
    return np.array([cv2.dilate(cover_of(mask, size), beside) > 0 for mask in masks_of(labels, objects)])
