"""Which pieces of a mask are one object."""

import cv2
import numpy as np
import pytest

from ocr_rt.perception.pieces import object_at


def drawn(*shapes):
    mask = np.zeros((100, 140), np.uint8)
    for draw, *arguments in shapes:
        draw(mask, *arguments)
    return mask > 0


@pytest.mark.parametrize(
    "shapes",
    [
        [(cv2.circle, (50, 50), 20, 1, -1), (cv2.line, (52, 0), (52, 99), 0, 6)],
        [(cv2.circle, (50, 50), 20, 1, -1), (cv2.line, (20, 90), (90, 20), 0, 5)],
        [(cv2.line, (10, 50), (130, 50), 1, 6), *((cv2.line, (x, 0), (x, 99), 0, 12) for x in (65, 100))],
    ],
    ids=["a ball behind a pole", "behind a slanting cable", "a pen under two fingers"],
)
def test_what_something_thin_crosses_stays_whole(shapes):
    mask = drawn(*shapes)
    assert cv2.connectedComponents(mask.view(np.uint8))[0] > 2
    assert np.array_equal(object_at(mask, 50, 40), mask)


@pytest.mark.parametrize(
    "neighbour", [(cv2.circle, (84, 50), 15, 1, -1), (cv2.rectangle, (100, 30), (130, 70), 1, -1)], ids=["near", "far"]
)
def test_a_neighbour_is_left_out(neighbour):
    ball = cv2.circle, (50, 50), 15, 1, -1
    assert np.array_equal(object_at(drawn(ball, neighbour), 50, 50), drawn(ball))
