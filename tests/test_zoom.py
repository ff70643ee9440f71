"""The tracker's zoom, around a stand-in that finds whatever is white at the tracker's resolution."""

import cv2
import numpy as np
import pytest

from ocr_rt.perception.sam2 import MASK_SIZE
from ocr_rt.perception.zoom import Zoom

HEIGHT, WIDTH = 480, 640


class WhiteTracker:
    def __init__(self):
        self.widths, self.forgotten = [], []

    def step(self, rgb, given):
        self.widths.append(rgb.shape[1])
        return {0: cv2.resize(rgb[..., 0] / np.float32(255), (MASK_SIZE,) * 2, interpolation=cv2.INTER_AREA) - 0.5}

    def forget_last(self, slot):
        self.forgotten.append(slot)


def ring(x, y, thickness=2):
    return cv2.circle(np.zeros((HEIGHT, WIDTH, 3), np.uint8), (x, y), 40, (255, 255, 255), thickness)


def follow(frames, most):
    """The last frame's IoU, and the tracker."""
    zoom = Zoom(tracker := WhiteTracker(), most)
    last, given = np.zeros((1, zoom.size, zoom.size), bool), {0: frames[0][..., 0] > 0}
    for rgb in frames:
        logits = zoom.step(rgb, given, last)[0]
        last, given = logits[None] > 0, {}
    found, truth = cv2.resize(logits, (WIDTH, HEIGHT)) > 0, frames[-1][..., 0] > 0
    return (found & truth).sum() / (found | truth).sum(), tracker


@pytest.mark.parametrize("x, y", [(300, 200), (30, 30), (610, 400)])
def test_a_thin_object_is_sharper_and_in_its_place_at_no_more_steps(x, y):
    frames = [ring(x, y), ring(x + 10, y - 10)]
    zoomed, tracker = follow(frames, most=2)
    assert zoomed > max(0.7, follow(frames, most=1)[0] + 0.1)
    assert tracker.widths == [WIDTH // 2] * 2


@pytest.mark.parametrize("jump", [160, 350])
def test_an_object_that_leaves_the_window_in_part_or_whole_is_tracked_again_in_the_whole_frame(jump):
    frames = [ring(x, 200, cv2.FILLED) for x in (200, 200 + jump)]
    zoomed, tracker = follow(frames, most=2)
    assert zoomed > 0.95
    assert tracker.widths == [WIDTH // 2, WIDTH // 2, WIDTH] and tracker.forgotten == [0]
