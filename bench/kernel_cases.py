"""Each kernel with inputs of any size, and the same job in torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt import _kernels
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.slots import SKEW, WHERE


@dataclass(frozen=True)
class Case:
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]  # the result, then any scratch
    kernel: Callable[..., None]  # takes them all, and `stream`
    stock: Callable[..., Any] | None  # takes the inputs, as tensors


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
            [np.empty((4, 3, 224, 224), np.float32)],
            partial(_kernels.masked_crop, mean=IMAGENET.mean, std=IMAGENET.std),
            stock_crop,
        ),
        "mask_nms": Case(
            [masks, foreground],
            [np.empty(144, np.int32), np.empty(_kernels.nms_scratch_words(144, masks[0].size), np.uint64)],
            partial(_kernels.mask_nms, max_overlap=0.2, max_background=0.5),
            _stock_nms,
        ),
        "roi_pool": Case(
            [random.random((*cells, 384), np.float32), masks],
            [np.empty((144, 384), np.float32)],
            _kernels.roi_pool,
            _stock_pool,
        ),
        "paint_labels": Case([scores], painted, _kernels.paint_labels, lambda each: stock_paint(each, height, width)),
        "paint_labels, with an image": Case(
            [scores, rgb],
            painted,
            lambda each, image, out, stream: _kernels.paint_labels(each, out, image, stream),
            None,
        ),
        "measure_labels": Case([labels], [where, skew], _kernels.measure_labels, stock_where),
        "measure_labels, its skew": Case(
            [labels],
            [skew, where],
            lambda each, skew, where, stream: _kernels.measure_labels(each, where, skew, stream),
            None,
        ),
    }


def _masks(labels: Tensor) -> Tensor:
    return labels == torch.arange(1, 4, device=labels.device)[:, None, None]


def stock_crop(rgb: Tensor, labels: Tensor) -> Tensor:
    from torchvision.transforms.v2 import functional as T

    image = rgb.permute(2, 0, 1)
    images = torch.cat([image[None], image * _masks(labels)[:, None]]) / 255
    return T.normalize(T.resize(images, [224, 224], antialias=False), list(IMAGENET.mean), list(IMAGENET.std))


def stock_paint(scores: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(scores[None], (height, width), mode="bilinear")[0].max(0).indices.to(torch.uint8)


def stock_where(labels: Tensor) -> Tensor:
    masks, (height, width) = _masks(labels).float(), labels.shape
    ys, xs = (torch.arange(side, device=labels.device) + 0.5 for side in labels.shape)
    columns, rows, area = masks.sum(1), masks.sum(2), masks.sum((1, 2)).clamp(min=1)
    x, y = columns @ xs / area, rows @ ys / area
    xx, yy, xy = columns @ xs**2 / area - x * x, rows @ ys**2 / area - y * y, masks @ xs @ ys / area - x * y
    low = [
        torch.where(seen > 0, at - 0.5, torch.inf).amin(1).clamp(max=1e4) for seen, at in ((columns, xs), (rows, ys))
    ]
    high = [((seen > 0) * (at + 0.5)).amax(1) for seen, at in ((columns, xs), (rows, ys))]
    place = [value / side for value, side in zip([x, y, *low, *high], [width, height] * 3, strict=True)]
    shape = [(area / (width * height)).sqrt(), (xx - yy) / (xx + yy + 1 / 6), 2 * xy / (xx + yy + 1 / 6), 1 + 0 * x]
    return torch.stack(place + shape, dim=1) * rows.any(1, keepdim=True)


def _stock_nms(masks: Tensor, foreground: Tensor) -> Tensor:
    """With no branch on a value, so that a GPU need not wait for the host."""
    flat = masks.bool().flatten(1)
    whole, inside = flat.sum(1), (flat & foreground.bool().flatten()).sum(1)
    order = inside.argsort(descending=True, stable=True)
    taken, chosen = torch.zeros_like(flat[0]), []
    for mask, area, fit in zip(flat[order], whole[order], (inside >= 0.5 * whole)[order], strict=True):
        chosen.append(fit & ((mask & taken).sum() <= 0.2 * area))
        taken = taken | (mask & chosen[-1])
    return torch.where(torch.stack(chosen), order, -1)


def _stock_pool(features: Tensor, masks: Tensor) -> Tensor:
    weights = F.adaptive_avg_pool2d(masks.float(), (features.shape[0], features.shape[1])).flatten(1)
    return weights @ features.flatten(0, 1) / weights.sum(1, keepdim=True)
