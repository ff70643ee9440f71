"""The sparse int16 network against torch, with each instruction set that this processor has."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from ocr_rt._kernels import INSTRUCTION_SETS, SparseNetwork

pytestmark = pytest.mark.parametrize("instructions", INSTRUCTION_SETS)
BLANK = -1.75, -1.5, -1.25
_random = np.random.default_rng(0)
FILTERS = [
    ((_random.normal(size=(o, i, k, k)) / np.sqrt(i * k * k / 2)).astype("f"), _random.normal(0, 0.3, o).astype("f"))
    for o, i, k in [(32, 3, 3), (64, 32, 3), (96, 64, 1), (96, 32, 1), (128, 96, 3)]
]


def reference(images):
    def conv(x, index, stride=1):
        weights, bias = (torch.from_numpy(each).double() for each in FILTERS[index])
        return F.conv2d(x, weights, bias, stride, weights.shape[2] // 2)

    stem = conv(torch.from_numpy(images).double(), 0, 2).relu()
    block = conv(F.avg_pool2d(conv(stem, 1).relu(), 2), 2) + conv(F.avg_pool2d(stem, 2), 3)
    return conv(block.relu(), 4, 2).numpy()


def run(images, instructions, blank=BLANK, threads=2, reach=None, rows=None):
    network = SparseNetwork(*images.shape[2:], blank, instructions, threads, reach)
    stem = network.convolve(0, *FILTERS[0], 2, 1, relu=True)
    shortcut = network.convolve(network.average(stem, 2), *FILTERS[3], 1, 0)
    main = network.average(network.convolve(stem, *FILTERS[1], 1, 1, relu=True), 2)
    network.convolve(network.convolve(main, *FILTERS[2], 1, 0, shortcut, relu=True), *FILTERS[4], 2, 1)
    out = np.full(reference(images).shape, np.nan, np.float32)
    return out, network.run(images, out, range(len(images)) if rows is None else rows)


def patches(height, width, boxes):
    """An image for each of boxes, blank but for noise within it."""
    images = np.tile(np.float32(BLANK)[:, None, None], (len(boxes), 1, height, width))
    for image, (y, x, rows, columns) in zip(images, boxes, strict=True):
        region = image[:, y : y + rows, x : x + columns]
        region[:] = np.random.default_rng([y, x]).normal(size=region.shape)
    return images


@given(st.integers(4, 70), st.integers(4, 70), st.lists(st.tuples(*[st.integers(0, 50)] * 4), min_size=1, max_size=3))
def test_it_gives_what_torch_gives_and_skipping_changes_no_bit(instructions, height, width, boxes):
    images = patches(height, width, boxes)
    sparse, expected = run(images, instructions)[0], reference(images)
    assert np.linalg.norm(sparse - expected) < 1e-3 * np.linalg.norm(expected)
    whole, work = run(images, instructions, blank=(9, 9, 9), threads=3)
    assert work == len(images) and np.array_equal(sparse, whole)


def test_a_small_object_takes_little_work_and_rows_not_asked_for_are_left(instructions):
    out, work = run(patches(128, 128, [(60, 60, 8, 8), (0, 0, 128, 128), (0, 0, 0, 0)]), instructions, rows=[2, 0])
    assert 0 < work < 0.05 and np.isnan(out).all(axis=(1, 2, 3)).tolist() == [False, True, False]


def test_a_reach_leaves_what_is_further_as_on_a_blank_image(instructions):
    images = patches(128, 128, [(56, 56, 8, 8), (0, 0, 0, 0)])
    (exact, blank), whole = run(images, instructions)
    (trimmed, _), less = run(images, instructions, reach=0)
    assert less < whole and (exact != blank).any(axis=0).sum() > 1
    assert np.argwhere((trimmed != blank).any(axis=0)).tolist() == [[7, 7]]
    assert np.array_equal(run(images, instructions, reach=16)[0][0], exact)


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e9])
def test_the_largest_possible_sum_does_not_overflow(instructions, size):
    network, out = SparseNetwork(1, 1, (0, 0, 0), instructions, 1), np.empty((1, 32, 1, 1), np.float32)
    wide = network.convolve(0, np.ones((4096, 3, 1, 1), "f"), np.zeros(4096, "f"), 1, 0)
    network.convolve(wide, np.ones((32, 4096, 1, 1), "f"), np.zeros(32, "f"), 1, 0)
    network.run(np.full((1, 3, 1, 1), size, "f"), out, [0])
    np.testing.assert_allclose(out, 3 * 4096 * size, rtol=1e-3)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda n: n.convolve(7, *FILTERS[1], 1, 1), "no such layer"),
        (lambda n: n.convolve(2, *FILTERS[2], 1, 0), "weights must have shape"),
        (lambda n: n.convolve(2, *FILTERS[1], 0, 1), "a window must"),
        (lambda n: n.convolve(2, *FILTERS[1], 1, 1, residual=2), "residual must have"),
        (lambda n: n.convolve(2, FILTERS[1][0][:5], FILTERS[1][1][:5], 1, 1), "multiple of 32"),
        (lambda n: n.average(0, 2), "cannot be averaged"),
        (lambda n: n.run(np.zeros((1, 3, 8, 9), "f"), np.zeros((1, 32, 4, 4), "f"), [0]), "images must have shape"),
        (lambda n: n.run(np.zeros((1, 3, 8, 8), "f"), np.zeros((1, 32, 4, 4), "f"), [1]), "rows must be"),
    ],
)
def test_what_does_not_fit_is_refused(instructions, misuse, message):
    network = SparseNetwork(8, 8, BLANK, instructions, 1)
    assert network.convolve(0, *FILTERS[0], 2, 1) == 2
    with pytest.raises(ValueError, match=message):
        misuse(network)
