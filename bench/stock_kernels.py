"""Each kernel's job in torch, for the inputs of its case."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt.perception.image import IMAGENET


def stock_kernels(height: int, width: int) -> dict[str, Callable[..., Tensor]]:
    """By the names of `kernel_cases`, for those that torch has an operation for."""
    return {
        "masked_crop": stock_crop,
        "mask_nms": _stock_nms,
        "roi_pool": _stock_pool,
        "roi_pool_labels": stock_looks,
        "paint_labels": lambda scores: stock_paint(scores, height, width),
        "measure_labels": stock_where,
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


def stock_looks(features: Tensor, labels: Tensor) -> Tensor:
    return _stock_pool(features, _masks(labels))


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
    return weights @ features.flatten(0, 1) / weights.sum(1, keepdim=True).clamp(min=1e-9)
