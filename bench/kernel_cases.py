"""Each kernel with inputs of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ocr_rt import _kernels
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.slots import SKEW, WHERE


@dataclass(frozen=True)
class Case:
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]  # the result, then any scratch
    kernel: Callable[..., None]  # takes them all, and `stream`


def discs(count: int, height: int, width: int) -> np.ndarray:
    """uint8 (count, height, width)"""
    y, x, radius = np.random.default_rng(0).uniform([0, 0, 0.03], [height, width, 0.2], (count, 3)).T[..., None, None]
    rows, columns = np.ogrid[:height, :width]
    return (np.hypot(rows - y, columns - x) < radius * height).view(np.uint8)


def cases(height: int, width: int, empty: bool = False) -> dict[str, Case]:
    """For a frame of that size with three objects, or with none. At 480 by 640 they are the pipeline's sizes."""

    def side(share: float, length: int) -> int:
        return max(1, round(share * length))

    random, shown = np.random.default_rng(0), np.uint8(not empty)
    rgb = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    labels = (discs(3, height, width) * np.arange(1, 4, dtype=np.uint8)[:, None, None]).max(0) * shown
    small, cells = (side(0.35, height), side(0.35, width)), (side(0.05, height), side(0.05, width))
    masks, foreground = discs(144, *small) * shown, discs(40, *small).max(0)
    coarse = side(0.25, height), side(0.25, width)
    scores = np.concatenate([np.full((1, *coarse), 0.55), discs(3, *coarse) * shown]) + random.random((4, *coarse)) / 10
    scores, painted = scores.astype(np.float32), [np.empty((height, width), np.uint8)]
    where, skew = np.empty((3, WHERE), np.float32), np.empty((3, SKEW), np.float32)
    return {
        "masked_crop": Case(
            [rgb, labels],
            [np.empty((4, 3, min(224, side(0.47, height)), min(224, side(0.35, width))), np.float32)],
            partial(_kernels.masked_crop, mean=IMAGENET.mean, std=IMAGENET.std),
        ),
        "mask_nms": Case(
            [masks, foreground],
            [np.empty(144, np.int32), np.empty(_kernels.nms_scratch_words(144, masks[0].size), np.uint64)],
            partial(_kernels.mask_nms, max_overlap=0.2, max_background=0.5),
        ),
        "roi_pool": Case(
            [random.random((*cells, 384), np.float32), masks],
            [np.empty((144, 384), np.float32)],
            _kernels.roi_pool,
        ),
        "roi_pool_labels": Case(  # always with more cells than a block has threads
            [random.random((max(17, height // 16), max(17, width // 16), 64), np.float32), labels],
            [np.empty((3, 64), np.float32)],
            _kernels.roi_pool_labels,
        ),
        "paint_labels": Case([scores], painted, _kernels.paint_labels),
        "paint_labels, with an image": Case(
            [scores, rgb],
            painted,
            lambda each, image, out, stream: _kernels.paint_labels(each, out, image, stream),
        ),
        "measure_labels": Case([labels], [where, skew], _kernels.measure_labels),
        "measure_labels, its skew": Case(
            [labels],
            [skew, where],
            lambda each, skew, where, stream: _kernels.measure_labels(each, where, skew, stream),
        ),
    }
