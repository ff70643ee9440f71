"""Finding objects by name.

A detector finds where things are far better than it tells them apart. So its best boxes get two more opinions: CLIP's,
on each crop, and how like the crop is, to DINOv2 and CLIP, to those that win in the other frames.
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

from ocr_rt.perception.image import IMAGENET, resize_input
from ocr_rt.perception.spec import Normalisation
from ocr_rt.storage.cache import cached_arrays
from ocr_rt.storage.checksums import checksum, fingerprint

from ..models.describer import CLIP, SIZE, find_describer, load_describer
from ..models.detector import Detector
from ..models.dino import PATCH, find_dino, load_dino
from ..models.text import encode_text

_BOXES, _SAME_BOX, _RIVAL = 10, 0.5, 0.5  # for each two objects; and IoUs
_ANYTHING, _NOTHING = "an object", "background"
_TEMPLATES = "a photo of a {}.", "a close-up of a {}.", "a picture of a small {} on a table."
_CLIP_CONTEXT, _DINO_CONTEXT = 1.3, 1.15  # times a box's longer side, that its crop shows
_GRID = 8  # DINOv2's patches a side
_TEMPERATURE, _LIKENESS = 100.0, 15.0  # what a cosine counts for: with words, and with the other frames' crops
_WHOLE, _ROUNDS = 1.5, 3
_LEAST_LEAD, _LEAST_LIKENESS = 2.0, 0.2  # over the best other box, as a logarithm; and a cosine
_LEAST_SCORE = 0.01  # the detector's, which the words must reach in some frame


@dataclass(frozen=True)
class Sighting:
    box: tuple[float, ...]  # x0, y0, x1, y1
    sure: bool


@dataclass(frozen=True)
class Candidates:
    """Of one frame."""

    boxes: Tensor  # (n, 4)
    scores: Tensor  # (n, k): the detector's
    meanings: Tensor  # (n, D): CLIP's unit vectors
    looks: Tensor  # (n, C): those, and DINOv2's for the whole crop and for its middle


class Namer:
    def __init__(self, detector: str) -> None:
        self._name = detector

    def candidates(self, rgb: np.ndarray, words: Sequence[str]) -> Candidates:
        """They are kept in the cache: after a doubt, the command is run again."""
        key = fingerprint(self._name, checksum(rgb.tobytes()), list(words))
        arrays = cached_arrays("candidates", key, lambda: vars(self._look(rgb, words)))
        return Candidates(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    @cached_property
    def _models(self) -> tuple[Detector, torch.nn.Module, torch.nn.Module]:
        return Detector(self._name), load_describer(find_describer("clip-rn50")), load_dino(find_dino())

    @torch.no_grad()
    def _look(self, rgb: np.ndarray, words: Sequence[str]) -> Candidates:
        detector, clip, dino = self._models
        boxes, scores = detector(rgb, [*words, _ANYTHING])
        roomy = ((boxes[:, 2:] - boxes[:, :2]).amin(1) > 2).float()
        kept = nms(boxes, scores.amax(1) * roomy, _SAME_BOX)[: _BOXES * -(-len(words) // 2)]
        meanings = clip(_crops(rgb, boxes[kept], _CLIP_CONTEXT, SIZE, CLIP))
        tokens = dino(_crops(rgb, boxes[kept], _DINO_CONTEXT, _GRID * PATCH, IMAGENET)).last_hidden_state
        middle = tokens[:, 1:].unflatten(1, (_GRID, _GRID))[:, 2:-2, 2:-2].mean((1, 2))
        looks = torch.cat([F.normalize(each) for each in (meanings, tokens[:, 0], middle)], dim=1)
        return Candidates(boxes[kept], scores[kept, :-1], F.normalize(meanings), looks)


def _crops(rgb: np.ndarray, boxes: Tensor, context: float, size: int, scale: Normalisation) -> Tensor:
    crops = []
    for x0, y0, x1, y1 in boxes.tolist():
        side, middle = int(context * max(x1 - x0, y1 - y0)) + 2, ((x0 + x1) / 2, (y0 + y1) / 2)
        crops.append(resize_input(cv2.getRectSubPix(rgb, (side, side), middle), size, size, scale))
    return torch.from_numpy(np.concatenate(crops))


def sightings(
    frames: Iterable[Candidates], words: Sequence[str], distractors: Sequence[str]
) -> tuple[list[list[Sighting]], list[str]]:
    """For each frame, one for each of `words`; and the words that match nothing in any frame."""
    frames = list(frames)
    trust = (len(frames) - 1) / (len(frames) + 1)  # in the other frames
    votes = by_words = _votes(frames, words, distractors)
    looks = [F.normalize(each) for each in _centred([each.looks for each in frames])]
    for _ in range(_ROUNDS):
        winners = torch.stack([vote.softmax(0).T @ each for vote, each in zip(votes, looks, strict=True)])
        usual = F.normalize(winners.sum(0) - winners, dim=2)
        likenesses = [each @ others.T for each, others in zip(looks, usual, strict=True)]
        votes = [vote + _LIKENESS * trust * each for vote, each in zip(by_words, likenesses, strict=True)]
    found = []
    for each, vote, likeness in zip(frames, votes, likenesses, strict=True):
        top, best = vote.max(0)
        rivals = torch.where(box_iou(each.boxes, each.boxes[best]) < _RIVAL, vote, -torch.inf).amax(0)
        alone = (best[:, None] == best).sum(1) == 1
        sure = (top - rivals >= _LEAST_LEAD) & alone & (likeness[best].diagonal() >= _LEAST_LIKENESS * trust)
        boxes = each.boxes[best].round().tolist()
        found.append([Sighting(tuple(box), verdict) for box, verdict in zip(boxes, sure.tolist(), strict=True)])
    scores = torch.cat([each.scores for each in frames]).amax(0)
    return found, [word for word, score in zip(words, scores, strict=True) if score < _LEAST_SCORE]


def _votes(frames: Sequence[Candidates], words: Sequence[str], distractors: Sequence[str]) -> list[Tensor]:
    """For each frame, logarithms (n, k). A box's best score for any words says whether it is a whole object at all."""
    phrases = [*words, *distractors, _NOTHING]
    texts = torch.from_numpy(encode_text("clip-rn50", [form.format(each) for each in phrases for form in _TEMPLATES]))
    meanings = F.normalize(F.normalize(texts).unflatten(0, (len(phrases), -1)).mean(1))
    fits = _centred([_TEMPERATURE * each.meanings @ meanings.T for each in frames])  # some phrases fit anything
    scores = (each.scores.clamp(min=1e-9).log() for each in frames)
    return [
        fit.log_softmax(1)[:, : len(words)] + score + _WHOLE * score.amax(1, keepdim=True)
        for fit, score in zip(fits, scores, strict=True)
    ]


def _centred(parts: Sequence[Tensor]) -> list[Tensor]:
    mean = torch.cat(list(parts)).mean(0)
    return [part - mean for part in parts]
