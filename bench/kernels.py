"""Each C++ kernel beside the same job in torch, at the sizes that the pipeline uses. Run with `make bench`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ocr_rt import _kernels
from ocr_rt.perception.image import IMAGENET

Benchmark = Callable[[Callable[[], Any]], Any]
both = pytest.mark.parametrize("library", ["kernel", "torch"])
sizes = pytest.mark.parametrize(("height", "width"), [(480, 640), (720, 1280)])


def discs(count: int, height: int, width: int) -> np.ndarray:
    """uint8 (count, height, width)"""
    y, x, radius = np.random.default_rng(0).uniform([0, 0, 0.03], [height, width, 0.2], (count, 3)).T[..., None, None]
    rows, columns = np.ogrid[:height, :width]
    return (np.hypot(rows - y, columns - x) < radius * height).view(np.uint8)


@both
@sizes
def test_masked_crop(benchmark: Benchmark, library: str, height: int, width: int) -> None:
    rgb = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    masks = np.concatenate([np.ones((1, height, width), np.uint8), discs(3, height, width)])
    labels, out = (
        (masks * np.arange(4, dtype=np.uint8)[:, None, None]).max(0),
        np.empty((4, 3, 224, 224), np.float32),
    )
    mean, std = (255 * torch.tensor(values)[:, None, None] for values in (IMAGENET.mean, IMAGENET.std))

    def stock() -> torch.Tensor:
        images = torch.from_numpy(rgb).permute(2, 0, 1) * torch.from_numpy(masks)[:, None]
        return (F.interpolate(images.float(), (224, 224), mode="bilinear") - mean) / std

    benchmark(
        stock if library == "torch" else lambda: _kernels.masked_crop(rgb, labels, out, IMAGENET.mean, IMAGENET.std)
    )


@both
def test_mask_nms(benchmark: Benchmark, library: str) -> None:
    masks, foreground = discs(144, 168, 224), discs(40, 168, 224).max(0)
    keep, scratch = np.empty(144, np.int32), np.empty(_kernels.nms_scratch_words(144, 168 * 224), np.uint64)

    def stock() -> list[int]:
        flat = torch.from_numpy(masks).bool().flatten(1)
        whole, inside = flat.sum(1), (flat & torch.from_numpy(foreground).bool().flatten()).sum(1)
        taken, chosen = torch.zeros_like(flat[0]), []
        for index in inside.argsort(descending=True).tolist():
            if inside[index] >= 0.5 * whole[index] and (flat[index] & taken).sum() <= 0.2 * whole[index]:
                taken |= flat[index]
                chosen.append(index)
        return chosen

    benchmark(stock if library == "torch" else lambda: _kernels.mask_nms(masks, foreground, keep, scratch, 0.2, 0.5))


@both
def test_roi_pool(benchmark: Benchmark, library: str) -> None:
    masks, out = discs(144, 168, 224), np.empty((144, 384), np.float32)
    features = np.random.default_rng(0).random((24, 32, 384), np.float32)

    def stock() -> torch.Tensor:
        weights = F.avg_pool2d(torch.from_numpy(masks).float(), 7).flatten(1)
        return weights @ torch.from_numpy(features).flatten(0, 1) / weights.sum(1, keepdim=True)

    benchmark(stock if library == "torch" else lambda: _kernels.roi_pool(features, masks, out))


@both
@sizes
def test_paint_labels(benchmark: Benchmark, library: str, height: int, width: int) -> None:
    scores = np.concatenate([np.full((1, 120, 160), 0.5), discs(3, 120, 160)]).astype(np.float32)
    out = np.empty((height, width), np.uint8)

    def stock() -> torch.Tensor:
        return F.interpolate(torch.from_numpy(scores)[None], (height, width), mode="bilinear").max(1).indices

    benchmark(stock if library == "torch" else lambda: _kernels.paint_labels(scores, out))


@sizes
def test_paint_labels_with_an_image(benchmark: Benchmark, height: int, width: int) -> None:
    """torch has no such operation."""
    scores = np.concatenate([np.full((1, 120, 160), 0.5), discs(3, 120, 160)]).astype(np.float32)
    rgb = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    out = np.empty((height, width), np.uint8)
    benchmark(lambda: _kernels.paint_labels(scores, out, rgb))
