"""The `detect` locator: SAM's masks, greedy NMS by foreground area, DINOv2 ROI pooling, Hungarian matching."""

from __future__ import annotations

import cv2
import numpy as np

from ocr_rt import _kernels
from ocr_rt.engines.graphs import Files
from ocr_rt.perception.appearance import Appearance
from ocr_rt.perception.binding import bind
from ocr_rt.perception.colour import colours
from ocr_rt.perception.image import Image
from ocr_rt.perception.references import References
from ocr_rt.perception.sam import ABSENT, Sam

MAX_OVERLAP, MAX_BACKGROUND = 0.2, 0.5  # shares of a mask's area
SAME_OBJECT = 0.7  # IoU
_LIKE_ENOUGH = 0.5, 0.75  # shares of how like the object its own patches are
_CLEARLY_NEARER = 0.03
# The keys change with place, and can put an object that has moved in the background.
_FOREGROUND_LIKENESS = 0.6  # of a patch, to any object
PROMPTS_PER_OBJECT, MIN_PROMPTS = 12, 48


class Detect:
    def __init__(self, image: Image, sam: Sam, appearance: Appearance, references: References) -> None:
        self.image, self.appearance, self.references, self.sam = image, appearance, references, sam
        backend, shape, objects = image.backend, sam.mask_shape, len(references.features)
        self._prompts = max(MIN_PROMPTS, PROMPTS_PER_OBJECT * objects)
        count = 3 * self._prompts
        self._masks = backend.buffer((count, *shape), np.uint8)
        self._foreground = backend.buffer(shape, np.uint8)
        self._keep = backend.buffer((count,), np.int32)
        self._scratch = backend.buffer((_kernels.nms_scratch_words(count, shape[0] * shape[1]),), np.uint64)
        self._scores = backend.buffer((objects + 1, *shape), np.float32)

    @classmethod
    def load(cls, files: Files, image: Image) -> Detect:
        return cls(image, Sam(files, image), Appearance(files, image), References.unpack(files))

    def locate(self) -> None:
        self.appearance.look()
        self.search(self.likeness())

    def likeness(self) -> np.ndarray:
        """(h, w, k): of each patch to each object, in the frame that `appearance` last looked at."""
        features = self.appearance.cells("features")
        return self.references.likeness(features.reshape(-1, features.shape[2])).reshape(*features.shape[:2], -1)

    def search(self, likeness: np.ndarray) -> None:
        """Labels that frame."""
        foreground = self.references.foreground(self.appearance.cells("keys"))
        foreground |= likeness.max(axis=2) >= _FOREGROUND_LIKENESS
        masks = np.zeros(self._masks.host.shape, bool)  # spare ones stay empty
        logits = self.propose(foreground, likeness)[: len(masks)]
        masks[: len(logits)] = logits > 0
        candidates = self._suppress(masks, foreground)
        scores = np.full(self._scores.host.shape, ABSENT, np.float32)
        scores[0] = 0
        distances = self._distances(masks)
        for slot, match in enumerate(bind(distances[:, candidates])):
            if match >= 0:
                best = _best_reading(masks, candidates[match], distances[slot])
                scores[slot + 1] = self._completed(
                    slot, logits[best], distances[slot, best], foreground, likeness[..., slot]
                )
        self._scores.upload(scores)
        self.image.paint(self._scores)

    def reset(self) -> None:
        """Each frame stands alone."""

    def propose(self, foreground: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """The logits (n, h, w) that SAM trusts, from a few foreground patches.

        Stock SAM spends nine tenths of its time on a grid of 1,024 points. Here the objects take turns to
        name the patch most like them, so a small one is never passed over.
        """
        turn = (-likeness[foreground]).argsort(axis=0).argsort(axis=0).min(axis=1)
        cells = np.argwhere(foreground)[turn.argsort(kind="stable")[: self._prompts]]
        points = (cells + 0.5) / foreground.shape * [self.image.height, self.image.width] - 0.5
        self.sam.look()
        logits, trusted = self.sam.at_points(points[:, ::-1])
        return logits[trusted]

    def _distances(self, masks: np.ndarray) -> np.ndarray:
        return self.references.distances(self.appearance.pool(masks), colours(self.image.rgb.host, masks))

    def _completed(
        self, slot: int, logits: np.ndarray, distance: float, foreground: np.ndarray, likeness: np.ndarray
    ) -> np.ndarray:
        """A point often gives only a part of a thing that has several. So SAM is also given boxes around the patches
        nearby that look like the object, and a reading that is more like the reference takes the first one's place."""
        (cover,) = self.appearance.cover(logits[None] > 0)
        own = cover >= cover.max() / 2
        scale = np.tile([self.image.width, self.image.height] / np.array(foreground.shape[::-1]), 2)
        boxes = {_box_around(own, foreground & (likeness >= share * likeness[own].mean())) for share in _LIKE_ENOUGH}
        readings = np.stack([logits, *(self.sam.in_box(scale * box) for box in sorted(boxes))])
        distances = self._distances(readings > 0)[slot]
        distances[0] = distance - _CLEARLY_NEARER
        holds_it = (readings[:, logits > 0] > 0).mean(axis=1) >= SAME_OBJECT
        return readings[np.where(holds_it, distances, np.inf).argmin()]

    def _suppress(self, masks: np.ndarray, foreground: np.ndarray) -> np.ndarray:
        size = self.sam.mask_shape[::-1]
        self._masks.upload(masks)
        self._foreground.upload(cv2.resize(foreground.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT))
        buffers = self._masks.device, self._foreground.device, self._keep.device, self._scratch.device
        _kernels.mask_nms(*buffers, MAX_OVERLAP, MAX_BACKGROUND, self.image.backend.stream)
        keep = self._keep.download()
        return keep[keep >= 0]


def _best_reading(masks: np.ndarray, chosen: int, distances: np.ndarray) -> int:
    """NMS keeps the largest mask, which may take in something that touches the object. Of the masks that it
    suppressed and that are nearly the same, this is the one most like the reference."""
    shared = np.count_nonzero(masks[:, masks[chosen]], axis=1)
    overlap = shared / (np.count_nonzero(masks, axis=(1, 2)) + shared[chosen] - shared)
    return int(np.argmin(np.where(overlap >= SAME_OBJECT, distances, np.inf)))


def _box_around(own: np.ndarray, alike: np.ndarray) -> tuple[int, ...]:
    """In patches: x0, y0, x1, y1 of `own`, and of those `alike` that join on to it, across gaps of one or two."""
    pieces = cv2.connectedComponents(cv2.dilate((own | alike).view(np.uint8), np.ones((3, 3), np.uint8)))[1]
    left, top, width, height = cv2.boundingRect(((own | alike) & np.isin(pieces, pieces[own])).view(np.uint8))
    return left, top, left + width, top + height
