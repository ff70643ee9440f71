"""Each C++ kernel beside the same job in torch, at the sizes that the pipeline uses. Run with `make bench`."""

from collections.abc import Callable
from typing import Any

import pytest
import torch

from .kernel_cases import cases
from .stock_kernels import stock_kernels


@pytest.mark.parametrize("library", ["kernel", "torch"])
@pytest.mark.parametrize("size", [(480, 640), (720, 1280)], ids=str)
@pytest.mark.parametrize("name", cases(1, 1))
def test_kernel(benchmark: Callable[..., Any], name: str, size: tuple[int, int], library: str) -> None:
    case = cases(*size)[name]
    if library == "kernel":
        benchmark(case.kernel, *case.inputs, *case.outputs, stream=0)
    elif stock := stock_kernels(*size).get(name):
        benchmark(stock, *map(torch.from_numpy, case.inputs))
    else:
        pytest.skip("torch has no such operation")
