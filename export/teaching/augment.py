"""Varied training crops from a few hundred labelled frames."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from ocr_rt.perception.image import resize_input
from ocr_rt.perception.slots import measure

from .decoys import Decoy
from .labelling import Example

CROP = 112  # pixels a side, at the student's scale
CANVAS = 2 * CROP  # crops are composed at twice that, then resized as a frame would be
_FIXED_SHARE = 0.15  # of an object's crops, that come from frames in which the user corrected it
_UNSEEN_FACE, _OTHER_TABLE = 0.3, 0.5  # of the crops
_DECOY_SHARE, _DECOY_EACH = 0.15, 0.03  # of the crops: at most, and for each decoy
_BORROWED = 0.5  # of those faces, that take an object's look
_LEAST_LENDER = 0.5  # of the object's area: a smaller one may really lie in it
_CAMOUFLAGE = 0.25  # of those tables, for each object, that have about its colour
# How much of a pixel is table, by the sum of its differences from the table in red, green and blue.
_TABLE_BY_GAP = np.interp(np.arange(256), (40, 100), (1, 0)).astype(np.float32)
_OTHER_COLOUR = 0.24  # a change in the shares of red, green and blue that no light would make


class Augmenter:
    """Objects are cut out and pasted elsewhere, among strangers, so that the student learns their looks and not their
    places, nor merely that they stand out."""

    def __init__(self, examples: Sequence[Example], objects: int, input_width: int, seed: int) -> None:
        self._examples, self._objects, self._random = examples, objects, np.random.default_rng(seed)
        self._input_width = input_width
        self.decoys: Sequence[Decoy] = ()
        _, centroids, areas = zip(*(measure(example.labels, objects) for example in examples), strict=True)
        self._centroids, self._areas = np.array(centroids), np.array(areas)
        self._largest = self._areas.max(axis=0)
        self._showing = [np.flatnonzero(column) for column in self._areas.T]
        self._fixed = [[i for i, each in enumerate(examples) if slot in each.fixed] for slot in range(objects)]
        self._complete = np.flatnonzero(self._areas.all(axis=1))
        self._noise = self._random.normal(size=(2 * CANVAS, 2 * CANVAS, 3)).astype(np.float32)

    def sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The input (3, CROP, CROP), labels (CANVAS, CANVAS), and which objects (k) may be there unlabelled."""
        random = self._random
        rgb, labels, unknown = self._scene()
        if random.random() < _OTHER_TABLE:
            rgb = on_another_table(rgb, labels, self._objects, random)
        if random.random() < _UNSEEN_FACE:
            self._change_a_face(rgb, labels)
        for _ in range(random.choice(3, p=[0.45, 0.35, 0.2])):
            self._add_object(rgb, labels)
        for _ in range(random.choice(3, p=[0.4, 0.4, 0.2])):
            self._add_stranger(rgb, labels)
        if len(self._complete) and random.random() < 0.25:  # something passes in front
            index_of_other = int(random.choice(self._complete))
            _paste(rgb, labels, *self._anywhere(index_of_other, turn=180), self._shape(CANVAS // 3))
        return resize_input(self._relit(rgb), CROP, CROP)[0], labels, unknown

    def _scene(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A canvas from one frame, its labels, and the objects that may be there unlabelled."""
        random = self._random
        if self.decoys and random.random() < min(_DECOY_SHARE, _DECOY_EACH * len(self.decoys)):
            leads = np.array([each.lead for each in self.decoys])
            decoy = self.decoys[random.choice(len(leads), p=leads / leads.sum())]
            unknown = (self._areas[decoy.example] == 0) & (np.arange(self._objects) != decoy.slot)
            return *self._view(decoy.example, decoy.place, 15, self._place(0.4)), unknown
        if random.random() < 0.55:
            index = self._frame_with(slot := self._any_slot())
            rgb, labels = self._view(index, self._centroids[index, slot], 15, self._place(0.4))
        else:
            index = int(random.integers(len(self._examples)))
            rgb, labels = self._anywhere(index, turn=int(random.choice([15, 180])))
        return rgb, labels, self._areas[index] == 0

    def _change_a_face(self, rgb: np.ndarray, labels: np.ndarray) -> None:
        """A side that was never shown may have other print or marks, or none. So a band across an object takes one
        of its own colours, a speckle of them, or the look of another object. Only the rest says whose it is."""
        if not labels.any():
            return
        random = self._random
        own = random.choice(np.unique(labels[labels > 0]))
        pixels = cv2.findNonZero((labels == own).view(np.uint8)).reshape(-1, 2)
        pixels = pixels[np.argsort(pixels @ random.normal(size=2))]
        share = random.uniform(0.2, 0.6)
        first = int(random.uniform(0, 1 - share) * len(pixels))
        band = pixels[first : first + int(share * len(pixels)) + 1]
        columns, rows = band.T
        colours = rgb[rows, columns]
        rgb[rows, columns] = colours[random.integers(len(colours), size=random.choice([1, len(colours)]))]
        lender = self._any_slot()
        if random.random() < _BORROWED and self._largest[lender] >= _LEAST_LENDER * self._largest[own - 1]:
            cut, where = self._cut_out(lender, 15, band.mean(axis=0))
            columns, rows = band[where[rows, columns]].T
            rgb[rows, columns] = cut[rows, columns]

    def _add_object(self, rgb: np.ndarray, labels: np.ndarray) -> None:
        """Often on top of another, and often only a part of it, as when it lies in a container."""
        random, place = self._random, self._place(0.45)
        if labels.any() and random.random() < 0.5:
            place = random.choice(cv2.findNonZero(labels).reshape(-1, 2))
        cut, where = self._cut_out(slot := self._any_slot(), int(random.choice([30, 30, 180])), place)
        if where.any() and random.random() < 0.4:
            rows, columns = np.nonzero(where)
            height = np.column_stack([rows, columns]) @ random.normal(size=2)
            where[rows, columns] = height <= np.quantile(height, random.uniform(0.25, 0.9) ** 2)
        _paste(rgb, labels, cut, np.full_like(labels, slot + 1), where)

    def _add_stranger(self, rgb: np.ndarray, labels: np.ndarray) -> None:
        """An object in quite another colour, or else a shape of any colour."""
        recoloured = self._recoloured_object() if self._random.random() < 0.5 else None
        cut, where = recoloured or self._coloured_shape()
        _paste(rgb, labels, cut, np.zeros_like(labels), where)

    def _recoloured_object(self) -> tuple[np.ndarray, np.ndarray] | None:
        """None where the new colour is too near its own."""
        cut, where = self._cut_out(self._any_slot(), 180, self._place(0.45))
        mixing = np.eye(3)[self._random.permutation(3)] * np.exp(self._random.normal(0, 0.4, (3, 1)))
        old = np.array(cv2.mean(cut, where.view(np.uint8))[:3]) + 10
        if np.linalg.norm(_hue(mixing @ old) - _hue(old)) <= _OTHER_COLOUR:
            return None
        return cv2.transform(cut, mixing), where

    def _coloured_shape(self) -> tuple[np.ndarray, np.ndarray]:
        random = self._random
        shaded = cv2.convertScaleAbs(random.uniform(0.7, 1.1, (8, 8, 1)) * random.uniform(0, 255, 3))
        return cv2.resize(shaded, (CANVAS, CANVAS)), self._shape(int(random.integers(10, CANVAS // 4)))

    def _shape(self, size: int) -> np.ndarray:
        random = self._random
        corners = random.integers(CANVAS, size=2) + random.integers(-size, size, (random.integers(4, 12), 2))
        return cv2.fillConvexPoly(np.zeros((CANVAS, CANVAS), np.uint8), cv2.convexHull(corners.astype(np.int32)), 1) > 0

    def _place(self, reach: float) -> np.ndarray:
        """On the canvas, within `reach` of a side from its middle."""
        return CANVAS * (0.5 + self._random.uniform(-reach, reach, 2))

    def _any_slot(self) -> int:
        return int(self._random.integers(self._objects))

    def _frame_with(self, slot: int) -> int:
        corrected = self._fixed[slot] and self._random.random() < _FIXED_SHARE
        return int(self._random.choice(self._fixed[slot] if corrected else self._showing[slot]))

    def _cut_out(self, slot: int, turn: float, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A canvas with that object at `place`, and its mask. Mirroring the frame's edges would triple the time."""
        index = self._frame_with(slot)
        cut, labels = self._view(index, self._centroids[index, slot], turn, place, cv2.BORDER_CONSTANT)
        return cut, labels == slot + 1

    def _anywhere(self, index: int, turn: float) -> tuple[np.ndarray, np.ndarray]:
        return self._view(
            index, self._random.uniform(0, self._examples[index].labels.shape[::-1]), turn, self._place(0)
        )

    def _view(
        self, index: int, centre: np.ndarray, turn: float, place: np.ndarray, border: int = cv2.BORDER_REFLECT_101
    ) -> tuple[np.ndarray, np.ndarray]:
        """A canvas on which `centre` lies at `place`, turned by up to `turn` degrees, and
        scaled and skewed as from another place."""
        example, random = self._examples[index], self._random
        scale = 2 * self._input_width / example.labels.shape[1] * np.exp(random.uniform(-0.3, 0.3))
        turned = cv2.getRotationMatrix2D((0, 0), random.uniform(-turn, turn), scale)[:, :2]
        linear = turned @ (np.eye(2) + random.uniform(-0.15, 0.15, (2, 2)))
        warp = np.column_stack([linear, place - linear @ centre])
        size = CANVAS, CANVAS
        return (
            cv2.warpAffine(example.rgb, warp, size, flags=cv2.INTER_LINEAR, borderMode=border),
            cv2.warpAffine(example.labels, warp, size, flags=cv2.INTER_NEAREST, borderMode=border),
        )

    def _relit(self, rgb: np.ndarray) -> np.ndarray:
        """Other light, soft shadows, blur, and the sensor noise that a recording's compression has smoothed away."""
        random = self._random
        if random.random() < 0.15:
            rgb = cv2.blur(rgb, tuple(2 * random.integers(3, size=2) + 1))
        gain = np.exp(random.triangular(-0.9, 0, 0.5) + random.normal(0, 0.05, 3) + random.normal(0, 0.1, (3, 3, 1)))
        light = cv2.resize(gain.astype(np.float32), (CANVAS, CANVAS))
        y, x = random.integers(CANVAS, size=2)
        noise = self._noise[y : y + CANVAS, x : x + CANVAS]
        lit = cv2.multiply(rgb, light, dtype=cv2.CV_32F)
        return cv2.addWeighted(lit, 1, noise, random.uniform(0, 5), random.uniform(-10, 10), dtype=cv2.CV_8U)


def on_another_table(rgb: np.ndarray, labels: np.ndarray, objects: int, random: np.random.Generator) -> np.ndarray:
    """An object that is known only by how it differs from one table is lost on another.

    So what has the background's usual colour is repainted, and the arm keeps its own. That goes for a mask's rim and
    its holes too, unless the object itself is of that colour.
    """
    old = np.median(rgb[::8, ::8].reshape(-1, 3), axis=0)
    gaps = cv2.transform(cv2.absdiff(rgb, (*old, 0)), np.ones((1, 3)))
    share = cv2.LUT(gaps, _TABLE_BY_GAP)
    new = 255 * np.array(colorsys.hsv_to_rgb(random.random(), random.random(), random.uniform(0.1, 0.9)))
    for slot in random.permutation(objects):
        own = (labels == slot + 1).view(np.uint8)
        if cv2.mean(share, own)[0] > 0.5:
            share[own > 0] = 0
        elif own.any() and random.random() < _CAMOUFLAGE:
            new = np.array(cv2.mean(rgb, own)[:3]) * np.exp(random.normal(0, 0.4) + random.normal(0, 0.25, 3))
    return cv2.blendLinear(cv2.transform(rgb, np.diag((new + 10) / (old + 10))), rgb, share, 1 - share)


def _hue(colour: np.ndarray) -> np.ndarray:
    return colour / colour.sum()


def _paste(rgb: np.ndarray, labels: np.ndarray, cut: np.ndarray, cut_labels: np.ndarray, where: np.ndarray) -> None:
    cv2.copyTo(cut, where.view(np.uint8), rgb)
    cv2.copyTo(cut_labels, where.view(np.uint8), labels)
