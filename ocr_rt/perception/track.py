"""The `track` locator: SAM 2.1 carries masks through time, and `detect` finds what it has lost."""

import numpy as np

from ocr_rt.engines.graphs import Files
from ocr_rt.perception.colour import colours
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.gallery import Gallery
from ocr_rt.perception.sam import ABSENT
from ocr_rt.perception.sam2 import Sam2
from ocr_rt.perception.slots import masks_of
from ocr_rt.perception.zoom import Zoom

MAX_FOREIGN = 0.2  # of a mask; patches on its edge can look like the surroundings
MAX_DISTANCE = 0.95  # from the reference: looser than `detect`'s, since the tracker vouches for the rest
MARGIN = 0.1  # by which something else must be the better match, so that look-alikes are not dropped
_FIRST_SEARCH, _LONGEST_WAIT = 8, 64  # frames; a search costs as much as several, so they grow further apart
_INTO_VIEW = 0.15  # a rise in the best patch's likeness to a lost object, at which it is searched for at once


class Track:
    def __init__(self, files: Files, detect: Detect, most_zoom: int = 2) -> None:
        """At a zoom of 2 the tracker has the detail that it was trained with."""
        self._detect, self._tracker = detect, Sam2(files)
        self._zoom = Zoom(self._tracker, most_zoom)
        self._count = len(detect.references.features)
        self._scores = detect.image.backend.buffer((self._count + 1, self._zoom.size, self._zoom.size), np.float32)
        self.reset()

    def reset(self) -> None:
        self._tracker.reset()
        self._gallery = Gallery(self._count)
        self._lost_for = np.zeros(self._count, int)  # frames
        self._search_at = np.zeros(self._count, int)
        self._faintest = np.ones(self._count)  # the best patch's likeness, at its lowest since the last search
        self._sizes = np.zeros(self._count)
        self._masks = np.zeros((self._count, self._zoom.size, self._zoom.size), bool)

    def locate(self, known: np.ndarray | None = None, fixed: np.ndarray | None = None) -> None:
        """Of labels, uint8 (H, W), `known` ones stand in for a search. `fixed` ones overrule the tracker too."""
        image = self._detect.image
        self._detect.appearance.look()
        likeness = self._detect.likeness()
        due = self._due(likeness.max(axis=(0, 1)))
        if known is None and due.any():
            self._detect.search(likeness)
            known = image.labels.download()
        given = {}
        if known is not None:
            given = {slot: mask for slot, mask in enumerate(masks_of(known, self._count)) if due[slot] and mask.any()}
        if fixed is not None:
            given |= {slot: mask for slot, mask in enumerate(masks_of(fixed, self._count)) if mask.any()}
        for slot, mask in given.items():
            self._sizes[slot] = mask.sum()

        logits = np.full(self._masks.shape, ABSENT, np.float32)
        for slot, tracked in self._zoom.step(image.rgb.host, given, self._masks).items():
            logits[slot] = tracked
        self._verify(logits, set(given))

        self._masks = logits > 0
        seen = self._masks.any(axis=(1, 2))
        self._lost_for = np.where(seen, 0, self._lost_for + 1)
        self._search_at[seen] = _FIRST_SEARCH
        self._scores.upload(np.concatenate([np.zeros_like(logits[:1]), logits]))
        image.paint(self._scores)

    def _due(self, likeness: np.ndarray) -> np.ndarray:
        """Which objects to search for in this frame, given its best patch's likeness to each."""
        is_lost = self._lost_for > 0
        due = (self._lost_for >= self._search_at) | (is_lost & (likeness > self._faintest + _INTO_VIEW))
        self._search_at[due] = self._lost_for[due] + np.clip(self._lost_for[due], _FIRST_SEARCH, _LONGEST_WAIT)
        self._faintest = np.where(is_lost & ~due, np.minimum(self._faintest, likeness), likeness)
        return due

    def _verify(self, logits: np.ndarray, given: set[int]) -> None:
        """Empties masks that are not their object's. A container's mask takes in its contents, so the smaller
        objects go first, and keep what two claim."""
        appearance, gallery = self._detect.appearance, self._gallery
        features, claimed = appearance.cells("features"), logits > 0
        smaller = np.full_like(logits[0], ABSENT)
        for slot in np.argsort(self._sizes, kind="stable").tolist():
            logits[slot] = np.minimum(logits[slot], -smaller)
            if not (mask := logits[slot] > 0).any():
                continue
            (cover,) = appearance.cover(mask[None])
            doubt = gallery.doubt(slot, features, cover) * (slot not in given)
            looks = appearance.pool(mask[None]), colours(self._detect.image.rgb.host, mask[None])
            distances = self._detect.references.distances(*looks)[:, 0]
            unlike = distances[slot] > min(MAX_DISTANCE, distances.min() + MARGIN)
            if unlike or cover[doubt > MARGIN].sum() > MAX_FOREIGN * cover.sum():
                logits[slot] = ABSENT
                self._tracker.forget_last(slot)
            else:
                gallery.add_object(slot, features, cover * (doubt == 0))
                smaller = np.maximum(smaller, logits[slot])
        if claimed.any(axis=(1, 2)).all():
            gallery.add_surroundings(features, appearance.cover(claimed).sum(axis=0))
