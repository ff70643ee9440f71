"""A hand's 21 landmarks, by MediaPipe's palm detector and landmark model on OpenVINO."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import cv2
import numpy as np
from scipy.special import expit

from ocr_rt.engines.openvino import ov

from .weights import find_hand_models

WRIST, KNUCKLES, THUMB, FINGERS = 0, [5, 9, 13, 17], 4, [8, 12]  # the last three are tips
_PALM_SIZE, _HAND_SIZE = 192, 224
_PALM_SCALE, _PALM_SHIFT, _HAND_SCALE = 2.6, 0.5, 1.8  # from a palm's box, and from a hand's, to the crop
_LEAST_PALM, _LEAST_HAND = 0.3, 0.5
_TRIES, MOST_HANDS = 3, 2  # palms, in a frame


@dataclass(frozen=True, eq=False)
class Hand:
    pixels: np.ndarray  # (21, 2)
    shape: np.ndarray  # (21, 3): in metres, with the camera's axes, about the hand's middle


class Landmarker:
    """It follows up to two hands, and looks for palms while it has fewer."""

    def __init__(self) -> None:
        options = {"INFERENCE_PRECISION_HINT": "f32"}
        self._palms, self._hands = (ov.Core().compile_model(path, "CPU", options) for path in find_hand_models())
        grids = ((np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side for side in (24, 12))
        self._anchors = _PALM_SIZE * np.vstack(
            [np.repeat(grid, n, axis=0) for grid, n in zip(grids, (2, 6), strict=True)]
        )
        self.reset()

    def reset(self) -> None:
        self._hands_seen = list[Hand]()

    def __call__(self, rgb: np.ndarray) -> list[Hand]:
        def is_new(middle: np.ndarray) -> bool:
            return all(np.linalg.norm(middle - centre) > side / 3 for centre, side, _ in map(_around, found))

        found, followed = list[Hand](), map(_around, self._hands_seen)
        for crop in chain(followed, islice((each for each in self._palm_crops(rgb) if is_new(each[0])), _TRIES)):
            if (hand := self._in_crop(rgb, *crop)) and is_new(_around(hand)[0]):
                found.append(hand)
            if len(found) == MOST_HANDS:
                break
        self._hands_seen = found
        return found

    def _palm_crops(self, rgb: np.ndarray) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
        image, to_frame = _crop(rgb, np.array(rgb.shape[1::-1]) / 2, max(rgb.shape), np.array([0, -1]), _PALM_SIZE)
        boxes, logits = sorted((each[0] for each in self._palms(image).values()), key=lambda each: -each.shape[1])
        for index in np.argsort(-logits[:, 0]):
            if expit(logits[index, 0]) < _LEAST_PALM:
                break
            middle, _, wrist, _, knuckle, *_ = _apply(to_frame, boxes[index].reshape(-1, 2) + self._anchors[index])
            side, up = boxes[index, 2] * max(rgb.shape) / _PALM_SIZE, _unit(knuckle - wrist)
            yield middle + _PALM_SHIFT * side * up, _PALM_SCALE * side, up

    def _in_crop(self, rgb: np.ndarray, middle: np.ndarray, side: float, up: np.ndarray) -> Hand | None:
        image, to_frame = _crop(rgb, middle, side, up, _HAND_SIZE)
        outputs = self._hands(image)
        if outputs["Identity_1"].item() < _LEAST_HAND:
            return None
        pixels, shape = (outputs[name].reshape(21, 3) for name in ("Identity", "Identity_3"))
        turned = shape[:, :2] @ to_frame[:, :2].T * _HAND_SIZE / side
        return Hand(_apply(to_frame, pixels[:, :2]), np.column_stack([turned, shape[:, 2]]))


def _around(hand: Hand) -> tuple[np.ndarray, float, np.ndarray]:
    low = hand.pixels.min(axis=0)
    high = hand.pixels.max(axis=0)
    up = hand.pixels[KNUCKLES].mean(axis=0) - hand.pixels[WRIST]
    return (low + high) / 2, _HAND_SCALE * float((high - low).max()), _unit(up)


def _crop(rgb: np.ndarray, middle: np.ndarray, side: float, up: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A square (1, size, size, 3) from 0 to 1, and the (2, 3) that takes its pixels back to the frame's."""
    linear = side / size * np.array([[-up[1], -up[0]], [up[0], -up[1]]])
    to_frame = np.column_stack([linear, middle - linear @ [size / 2, size / 2]])
    return cv2.warpAffine(rgb, to_frame, (size, size), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)[
        None
    ] / np.float32(255), to_frame


def _apply(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ affine[:, :2].T + affine[:, 2]


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
