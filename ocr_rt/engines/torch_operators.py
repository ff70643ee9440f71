"""The ONNX operators that exported graphs use, as torch calls. Each takes its inputs in order and its attributes by
name. None reads a tensor's values on the host, so all can be captured in a CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

Ints = Sequence[int]
_TYPES = {1: torch.float32, 6: torch.int32, 7: torch.int64, 9: torch.bool, 10: torch.float16}

# From this input on, an operator takes constants as Python values.
FIRST_PLAIN_INPUT = dict.fromkeys(["Clip", "Expand", "Reshape", "Resize", "Slice", "Squeeze", "Unsqueeze"], 1)
FIRST_PLAIN_INPUT |= dict.fromkeys(["ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"], 1)
_SAME_NAME = (
    "Add",
    "Cos",
    "Div",
    "Erf",
    "Greater",
    "MatMul",
    "Mul",
    "Pow",
    "Relu",
    "Sigmoid",
    "Sin",
    "Sqrt",
    "Sub",
    "Where",
)


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    group: int,
    relu: bool = False,
    **_: Any,
) -> Tensor:
    """With `relu`, the bias, the residual and the ReLU are part of cuDNN's one kernel."""
    geometry = strides, pads[:2], dilations, group
    if relu and x.is_cuda:
        x = x.contiguous(memory_format=torch.channels_last)
        if residual is None:
            return torch.cudnn_convolution_relu(x, weight, bias, *geometry)
        residual = residual.contiguous(memory_format=torch.channels_last)
        return torch.cudnn_convolution_add_relu(x, weight, residual, 1.0, bias, *geometry)
    result = F.conv2d(x, weight, bias, *geometry)
    result = result if residual is None else result + residual
    return result.relu() if relu else result


def _average_pool(x: Tensor, kernel_shape: Ints, strides: Ints, pads: Ints, **options: Any) -> Tensor:
    rounding, padding_counts = (bool(options.get(name)) for name in ("ceil_mode", "count_include_pad"))
    return F.avg_pool2d(x, list(kernel_shape), list(strides), list(pads[:2]), rounding, padding_counts)


def _gather(x: Tensor, indices: Tensor | int, axis: int = 0) -> Tensor:
    return x[(slice(None),) * (axis % x.ndim) + (indices,)]


def _resize(x: Tensor, _roi: None, scales: Sequence[float], mode: str, **_: Any) -> Tensor:
    return F.interpolate(x, scale_factor=tuple(scales[2:]), mode={"linear": "bilinear"}.get(mode, mode))


def _slice(x: Tensor, starts: Ints, ends: Ints, axes: Ints, steps: Ints | None = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, steps or [1] * len(axes), strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


def _unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes, keepdims=1, **_: function(x, dim=axes, keepdim=bool(keepdims))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_NAME},
    "And": torch.logical_and,
    "AveragePool": _average_pool,
    "Cast": lambda x, to, **_: x.to(_TYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": convolve,
    "ConvTranspose": lambda x, weight, bias, strides, pads, **_: F.conv_transpose2d(x, weight, bias, strides, pads[:2]),
    "DepthToSpace": lambda x, blocksize, **_: F.pixel_shuffle(x, blocksize),
    "Einsum": lambda *x, equation: torch.einsum(equation, *x),
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),
    "Gather": _gather,
    "GatherND": lambda x, indices, **_: x[indices.unbind(-1)],
    "Gemm": lambda x, weight, bias=None, transB=0, **_: F.linear(x, weight if transB else weight.T, bias),
    "GreaterOrEqual": torch.ge,
    "LayerNormalization": lambda x, weight, bias, epsilon, **_: F.layer_norm(x, weight.shape, weight, bias, epsilon),
    "MaxPool": lambda x, kernel_shape, strides, pads, **_: F.max_pool2d(x, kernel_shape, strides, pads[:2]),
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda x, shape, **_: x.reshape([side or x.shape[axis] for axis, side in enumerate(shape)]),
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Squeeze": torch.squeeze,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}
