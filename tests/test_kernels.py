"""Each kernel against a plain NumPy reference."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ocr_rt import _kernels

MEAN, STD = (0.48, 0.45, 0.40), (0.27, 0.26, 0.28)
sides, seeds = st.integers(1, 70), st.integers(0, 2**32 - 1)


def resize(planes, height, width):
    """Bilinear with half-pixel centres, over the last two axes."""
    for axis, size in (-2, height), (-1, width):
        old = planes.shape[axis]
        at = (np.arange(size) + 0.5) * old / size - 0.5
        planes = np.apply_along_axis(lambda line, at=at: np.interp(at, np.arange(len(line)), line), axis, planes)
    return planes


def rectangles(random, count, height, width):
    """Some are empty, and set pixels hold any value but 0."""
    masks = np.zeros((count, height, width), np.uint8)
    for mask in masks:
        (top, bottom), (left, right) = (np.sort(random.integers(side + 1, size=2)) for side in (height, width))
        mask[top:bottom, left:right] = random.integers(1, 256)
    return masks * (random.random(masks.shape) < 0.9)


@given(seeds, sides, sides, sides, sides, st.integers(0, 2), st.integers(1, 3))
def test_masked_crop_masks_then_cuts_then_resizes(seed, height, width, out_height, out_width, first, count):
    random = np.random.default_rng(seed)
    image = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    labels = rectangles(random, 3, height, width).max(axis=0) % 4
    (y0, y1), (x0, x1) = (np.sort(random.choice(side + 1, 2, replace=False)) for side in (height, width))
    out = np.full((count, 3, out_height, out_width), np.nan, np.float32)

    _kernels.masked_crop(image, labels, out, MEAN, STD, first, (x0, y0, x1, y1))

    for label, crop in enumerate(out, first):
        kept = image * (labels == label)[..., None] if label else image
        resized = resize(kept[y0:y1, x0:x1].transpose(2, 0, 1) / 255, out_height, out_width)
        np.testing.assert_allclose(crop.T, (resized.T - MEAN) / STD, atol=1e-5)


def test_masked_crop_is_torchs_resize_at_a_cameras_size():
    image = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    image.flags.writeable = False
    out = np.empty((1, 3, 224, 224), np.float32)
    _kernels.masked_crop(image, None, out, (0, 0, 0), (1, 1, 1))
    whole = torch.tensor(image).permute(2, 0, 1)[None].double() / 255
    np.testing.assert_allclose(out, torch.nn.functional.interpolate(whole, (224, 224), mode="bilinear"), atol=1e-6)


@given(seeds, st.integers(1, 24), sides, sides, st.sampled_from([0, 0.25, 1]), st.sampled_from([0, 0.5, 1]))
def test_mask_nms_chooses_greedily_by_foreground_area(seed, count, height, width, max_overlap, max_background):
    random = np.random.default_rng(seed)
    masks = rectangles(random, count, height, width)
    foreground = rectangles(random, 6, height, width).max(axis=0)
    masks[-1] = masks[0]  # a tie
    keep = np.full(count, 99, np.int32)
    scratch = np.full(_kernels.nms_scratch_words(count, height * width), 2**64 - 1, np.uint64)

    _kernels.mask_nms(masks, foreground, keep, scratch, max_overlap, max_background)

    masks, foreground = masks > 0, foreground > 0
    expected, taken = [], np.zeros_like(foreground)
    for index in sorted(range(count), key=lambda index: -(masks[index] & foreground).sum()):
        mask = masks[index]
        on_foreground = (mask & foreground).any() and (mask & ~foreground).sum() <= max_background * mask.sum()
        if on_foreground and (mask & taken).sum() <= max_overlap * mask.sum():
            expected.append(index)
            taken |= mask
    assert keep.tolist() == expected + [-1] * (count - len(expected))


@given(seeds, st.integers(1, 5), sides, sides, st.integers(1, 12), st.integers(1, 12), st.integers(1, 40))
def test_roi_pool_is_the_mean_feature_under_each_mask(seed, count, height, width, rows, columns, channels):
    random = np.random.default_rng(seed)
    masks = rectangles(random, count, height, width)
    features = random.random((rows, columns, channels), np.float32)
    out = np.full((count, channels), np.nan, np.float32)

    _kernels.roi_pool(features, masks, out)

    cell_y, cell_x = ((2 * np.arange(n) + 1) * cells // (2 * n) for n, cells in ((height, rows), (width, columns)))
    per_pixel = features[cell_y][:, cell_x].astype(float)
    expected = [per_pixel[mask > 0].mean(axis=0) if mask.any() else np.zeros(channels) for mask in masks]
    np.testing.assert_allclose(out, expected, atol=1e-5)

    labels = ((masks > 0) * np.arange(1, count + 1)[:, None, None]).max(axis=0).astype(np.uint8)
    _kernels.roi_pool_labels(features, labels, out)
    expected = [per_pixel[labels == n].mean(axis=0) if n in labels else np.zeros(channels) for n in range(1, count + 1)]
    np.testing.assert_allclose(out, expected, atol=1e-5)


@given(seeds, st.integers(1, 5), st.integers(1, 20), st.integers(1, 20), sides, sides)
def test_paint_labels_gives_the_best_resized_score(seed, classes, rows, columns, height, width):
    scores = np.random.default_rng(seed).normal(size=(classes, rows, columns)).astype(np.float32)
    out = np.full((height, width), 255, np.uint8)

    _kernels.paint_labels(scores, out)

    resized = resize(scores.astype(float), height, width)
    np.testing.assert_allclose(np.take_along_axis(resized, out[None], 0)[0], resized.max(axis=0), atol=1e-5)


@given(seeds, st.integers(1, 5), st.integers(1, 12), st.integers(1, 12), st.integers(1, 30), st.integers(1, 30))
def test_with_an_image_paint_labels_weighs_cells_by_nearness_and_colour(seed, classes, rows, columns, height, width):
    random = np.random.default_rng(seed)
    scores = random.random((classes, rows, columns), np.float32) + (rectangles(random, classes, rows, columns) > 0)
    scores[0] += 1.2
    image, out = random.integers(256, size=(height, width, 3), dtype=np.uint8), np.full((height, width), 255, np.uint8)

    _kernels.paint_labels(scores, out, image)

    def taps(index, cells, size):
        at = max((2 * index + 1) * cells - size, 0) / (2 * size)
        near = int(at) + np.arange(-1, 3)
        inside = near.clip(0, cells - 1)
        return inside, 2 - abs(near - at), (2 * inside + 1) * size // (2 * cells)

    for y, x in np.ndindex(height, width):
        (r, down, ys), (c, across, xs) = taps(y, rows, height), taps(x, columns, width)
        unlike = 1 + np.square((image[np.ix_(ys, xs)] - image[y, x].astype(float)) / 40).sum(axis=2)
        around = scores[:, r][:, :, c]
        sums = (around * np.outer(down, across) / unlike**2).sum(axis=(1, 2))
        assert sums[out[y, x]] == pytest.approx(sums[np.unique(around.argmax(axis=0))].max(), rel=1e-4)


@given(seeds, sides, sides, st.integers(1, 5))
def test_measure_labels_gives_each_labels_centroid_box_size_and_direction(seed, height, width, count):
    labels = rectangles(np.random.default_rng(seed), 6, height, width).max(axis=0) % 7
    out = np.full((count, 10), np.nan, np.float32)

    _kernels.measure_labels(labels, out, np.empty((count, 4), np.float32))

    for label, where in enumerate(out, 1):
        y, x = np.nonzero(labels == label)
        expected = np.zeros(10)
        if len(x):
            place = [x.mean() + 0.5, y.mean() + 0.5, x.min(), y.min(), x.max() + 1, y.max() + 1] / np.tile(
                [width, height], 3
            )
            (short, long), axes = np.linalg.eigh(np.cov([x, y], bias=True) + np.eye(2) / 12)
            direction = (long - short) / (long + short) * complex(*axes[:, 1]) ** 2
            expected = [*place, np.sqrt(len(x) / labels.size), direction.real, direction.imag, 1]
        np.testing.assert_allclose(where, expected, atol=1e-5)


@given(seeds, sides, sides, st.sampled_from([0, 4000]))
def test_measure_labels_gives_each_labels_skew_wherever_it_lies(seed, height, width, margin):
    labels = np.pad(rectangles(np.random.default_rng(seed), 6, height, width).max(axis=0) % 4, ((0, 0), (margin, 0)))
    skews = np.full((3, 4), np.nan, np.float32)

    _kernels.measure_labels(labels, np.empty((3, 10), np.float32), skews)

    for label, skew in enumerate(skews.view(np.complex64), 1):
        y, x = np.nonzero(labels == label)
        expected = [0, 0]
        if len(x):
            z = x - x.mean() + 1j * (y - y.mean())
            z /= np.sqrt(np.mean(np.abs(z) ** 2) + 1 / 6)
            expected = [np.mean(z * np.abs(z) ** 2), np.mean(z**3)]
        np.testing.assert_allclose(skew, expected, atol=1e-3)


def test_a_coarse_mask_snaps_to_a_sharp_edge():
    disc = np.hypot(*(np.indices((64, 64)) - 30.3)) < 17
    shares = disc.reshape(16, 4, 16, 4).mean(axis=(1, 3), dtype=np.float32)
    plain, snapped = np.empty((2, 64, 64), np.uint8)
    _kernels.paint_labels(np.stack([1 - shares, shares]), plain)
    _kernels.paint_labels(np.stack([1 - shares, shares]), snapped, np.dstack([disc * np.uint8(200)] * 3))
    assert (plain != disc).any() and (snapped == disc).all()


class OnGpu:
    def __init__(self, shape, typestr):
        self.__cuda_array_interface__ = {
            "shape": shape,
            "typestr": typestr,
            "data": (4096, False),
            "version": 3,
        }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": np.zeros((8, 8, 3), np.float32)}, "image must be uint8, not float32"),
        ({"image": np.zeros((8, 8, 4), np.uint8)}, r"image must have shape \(any, any, 3\), not \(8, 8, 4\)"),
        ({"image": np.zeros((0, 8, 3), np.uint8)}, "image must have shape"),
        ({"image": np.zeros((8, 16, 3), np.uint8)[:, ::2]}, "C-contiguous"),
        ({"image": [[0]]}, "must be a NumPy array"),
        ({"labels": np.zeros((8, 9), np.uint8)}, r"labels must have shape \(8, 8\)"),
        ({"labels": None}, "labels are needed"),
        ({"out": np.frombuffer(bytes(384), np.float32).reshape(2, 3, 4, 4)}, "writeable"),
        ({"out": OnGpu((2, 3, 4, 4), "<f4")}, "all be on the CPU, or all on the GPU"),
        ({"window": (0, 0, 9, 8)}, "inside the image"),
        ({"first_label": 255}, "from 0 to 255"),
        ({"std": (1, 0, 1)}, "positive"),
    ],
)
def test_the_binding_refuses_what_a_kernel_would_misread(change, message):
    arguments = {
        "image": np.zeros((8, 8, 3), np.uint8),
        "labels": np.zeros((8, 8), np.uint8),
        "out": np.zeros((2, 3, 4, 4), np.float32),
        "mean": MEAN,
        "std": STD,
    }
    with pytest.raises((TypeError, ValueError), match=message):
        _kernels.masked_crop(**arguments | change)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_the_cuda_kernels_are_compiled_where_nvcc_is_found():
    assert _kernels.HAS_CUDA
