"""Finding objects by name.

A detector finds where things are far better than it tells them apart. So its best boxes get two more opinions: CLIP's,
on each crop, and how like the crop is to those that won in the other frames.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou, nms

from ocr_rt.files import cached_arrays, checksum, fingerprint
from ocr_rt.perception.image import resize_input

from ..models.describer import CLIP, SIZE, find_describer, load_describer
from ..models.detector import Detector
from ..models.text import encode_text

_BOXES, _SAME_BOX, _RIVAL = 8, 0.3, 0.2  # for each two objects; and IoUs
_ANYTHING, _NOTHING = "an object", "background"
_TEMPLATES = "a photo of a {}.", "a close-up of a {}.", "a picture of a small {} on a table."
_CONTEXT = 1.3  # times a box's longer side, that its crop shows
_TEMPERATURE, _LIKENESS = 100.0, 60.0  # what a cosine counts for: with words, and with the other frames' crops
_LEAST_LEAD = 1.0  # over the best box elsewhere, as a logarithm
_LEAST_SCORE = 0.01  # the detector's, which the words must reach in some frame
_UNLIKE = 0.1  # of a cosine, by which a winner may be less like the others than is usual


@dataclass(frozen=True)
class Sighting:
    box: tuple[float, ...]  # x0, y0, x1, y1
    sure: bool


@dataclass(frozen=True)
class Candidates:
    """Of one frame."""

    boxes: Tensor  # (n, 4)
    scores: Tensor  # (n, k): the detector's
    looks: Tensor  # (n, D): CLIP's unit vectors


class Namer:
    def __init__(self, detector: str) -> None:
        self._name = detector

    def candidates(self, rgb: np.ndarray, words: Sequence[str]) -> Candidates:
        """They are kept in the cache: after a doubt, the command is run again."""
        key = fingerprint(self._name, checksum(rgb.tobytes()), list(words))
        arrays = cached_arrays("candidates", key, lambda: vars(self._look(rgb, words)))
        return Candidates(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    @cached_property
    def _models(self) -> tuple[Detector, torch.nn.Module]:
        return Detector(self._name), load_describer(find_describer("clip-rn50"))

    @torch.no_grad()
    def _look(self, rgb: np.ndarray, words: Sequence[str]) -> Candidates:
        detector, clip = self._models
        boxes, scores = detector(rgb, [*words, _ANYTHING])
        roomy = ((boxes[:, 2:] - boxes[:, :2]).amin(1) > 2).float()
        kept = nms(boxes, scores.amax(1) * roomy, _SAME_BOX)[: _BOXES * -(-len(words) // 2)]
        crops = []
        for x0, y0, x1, y1 in boxes[kept].tolist():
            side, middle = int(_CONTEXT * max(x1 - x0, y1 - y0)) + 2, ((x0 + x1) / 2, (y0 + y1) / 2)
            crops.append(resize_input(cv2.getRectSubPix(rgb, (side, side), middle), SIZE, SIZE, CLIP)[0])
        return Candidates(boxes[kept], scores[kept, :-1], F.normalize(clip(torch.from_numpy(np.array(crops)))))


def sightings(
    frames: Iterable[Candidates], words: Sequence[str], distractors: Sequence[str]
) -> tuple[list[list[Sighting]], list[str]]:
    """For each frame, one for each of `words`; and the words that match nothing in any frame."""
    frames, phrases = list(frames), [*words, *distractors, _NOTHING]
    texts = torch.from_numpy(encode_text("clip-rn50", [form.format(each) for each in phrases for form in _TEMPLATES]))
    meanings = F.normalize(F.normalize(texts).unflatten(0, (len(phrases), -1)).mean(1))
    votes = [
        (_TEMPERATURE * each.looks @ meanings.T).log_softmax(1)[:, : len(words)] + each.scores.clamp(min=1e-9).log()
        for each in frames
    ]
    winners = torch.stack([each.looks[vote.argmax(0)] for each, vote in zip(frames, votes, strict=True)])
    usual, weight = F.normalize(winners.sum(0) - winners, dim=2), _LIKENESS * (len(frames) - 1) / (len(frames) + 1)
    least_likeness, found = (winners * usual).sum(2).median(0).values - _UNLIKE, []
    for each, vote, others in zip(frames, votes, usual, strict=True):
        likeness = each.looks @ others.T
        top, best = (vote := vote + weight * likeness).max(0)
        rivals = torch.where(box_iou(each.boxes, each.boxes[best]) < _RIVAL, vote, -torch.inf).amax(0)
        alone = (best[:, None] == best).sum(1) == 1
        sure = (top - rivals >= _LEAST_LEAD) & alone & (likeness[best].diagonal() >= least_likeness)
        found.append(
            [Sighting(tuple(each.boxes[i].round().tolist()), bool(s)) for i, s in zip(best, sure, strict=True)]
        )
    scores = torch.cat([each.scores for each in frames]).amax(0)
    return found, [word for word, score in zip(words, scores, strict=True) if score < _LEAST_SCORE]
