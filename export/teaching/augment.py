"""Varied training crops from a few hundred labelled frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from ocr_rt.perception.image import resize_input
from ocr_rt.perception.slots import measure

from .labelling import Example

CROP = 112  # pixels a side, at the student's scale
CANVAS = 2 * CROP  # crops are composed at twice that, then resized as a frame would be


class Augmenter:
    """Objects are cut out and pasted elsewhere, so that the student learns their looks and not their places."""

    def __init__(self, examples: Sequence[Example], objects: int, input_width: int, seed: int) -> None:
        self._examples, self._objects, self._random = examples, objects, np.random.default_rng(seed)
        self._input_width = input_width
        _, centroids, areas = zip(*(measure(example.labels, objects) for example in examples), strict=True)
        self._centroids, self._areas = np.array(centroids), np.array(areas)
        self._showing = [np.flatnonzero(column) for column in self._areas.T]
        self._complete = np.flatnonzero(self._areas.all(axis=1))
        self._noise = self._random.normal(size=(2 * CANVAS, 2 * CANVAS, 3)).astype(np.float32)

    def sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The input (3, CROP, CROP), labels (CANVAS, CANVAS), and which objects (k) label 0 may hide."""
        random = self._random
        if random.random() < 0.55:
            index, _, rgb, labels = self._around_object(turn=12, reach=0.4)
        else:
            index = int(random.integers(len(self._examples)))
            rgb, labels = self._anywhere(index)
        for _ in range(random.choice(3, p=[0.45, 0.35, 0.2])):
            _, slot, cut, cut_labels = self._around_object(turn=30, reach=0.45)
            _paste(rgb, labels, cut, cut_labels, cut_labels == slot + 1)
        if len(self._complete) and random.random() < 0.25:  # something passes in front
            cut, cut_labels = self._anywhere(random.choice(self._complete))
            corners = random.integers(CANVAS, size=2) + random.integers(-CANVAS // 3, CANVAS // 3, (4, 2))
            shape = cv2.fillConvexPoly(np.zeros_like(labels), cv2.convexHull(corners.astype(np.int32)), 1)
            _paste(rgb, labels, cut, cut_labels, shape > 0)
        return resize_input(self._relit(rgb), CROP, CROP)[0], labels, self._areas[index] == 0

    def _around_object(self, turn: float, reach: float) -> tuple[int, int, np.ndarray, np.ndarray]:
        slot = int(self._random.integers(self._objects))
        index = self._random.choice(self._showing[slot])
        return index, slot, *self._view(index, self._centroids[index, slot], turn, reach)

    def _anywhere(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self._view(index, self._random.uniform(0, self._examples[index].labels.shape[::-1]), 12, 0)

    def _view(self, index: int, centre: np.ndarray, turn: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """A canvas on which `centre` lies within `reach` of a side from the middle, turned by up to `turn` degrees."""
        example, random = self._examples[index], self._random
        scale = 2 * self._input_width / example.labels.shape[1] * np.exp(random.uniform(-0.25, 0.25))
        warp = cv2.getRotationMatrix2D(tuple(map(float, centre)), random.uniform(-turn, turn), scale)
        warp[:, 2] += CANVAS * (0.5 + random.uniform(-reach, reach, 2)) - centre
        size, border = (CANVAS, CANVAS), cv2.BORDER_REFLECT_101
        return (
            cv2.warpAffine(example.rgb, warp, size, flags=cv2.INTER_LINEAR, borderMode=border),
            cv2.warpAffine(example.labels, warp, size, flags=cv2.INTER_NEAREST, borderMode=border),
        )

    def _relit(self, rgb: np.ndarray) -> np.ndarray:
        """Other light, and the sensor noise that a recording's compression has smoothed away."""
        random = self._random
        gain = np.exp(random.uniform(-0.3, 0.25) + random.normal(0, 0.03, 3)).astype(np.float32)
        y, x = random.integers(CANVAS, size=2)
        noise = self._noise[y : y + CANVAS, x : x + CANVAS] * np.float32(random.uniform(0, 5))
        return np.clip(rgb * gain + noise + np.float32(random.uniform(-10, 10)), 0, 255).astype(np.uint8)


def _paste(rgb: np.ndarray, labels: np.ndarray, cut: np.ndarray, cut_labels: np.ndarray, where: np.ndarray) -> None:
    cv2.copyTo(cut, where.view(np.uint8), rgb)
    cv2.copyTo(cut_labels, where.view(np.uint8), labels)
