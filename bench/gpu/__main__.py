"""Runs the checks, and fails unless all of them ran and passed."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Annotated

from typer import Option

from ocr_rt.engines.backend import Backend
from ocr_rt.engines.select import open_backend
from ocr_rt.errors import NoGpu, SetupError, choose
from ocr_rt.terminal.program import main_of

from ..checks import Row


def gpu_check(only: Annotated[list[str] | None, Option(help="A part to run, in place of all.")] = None) -> None:
    """Check the CUDA kernels and the GPU back ends, and time them."""
    try:
        backends = [open_backend("torch")]
    except NoGpu:
        sys.exit("Error: no NVIDIA GPU with a working driver was found, so nothing was checked.")
    try:
        backends.append(open_backend("tensorrt"))
    except SetupError as reason:
        print(f"TensorRT is not checked. {reason}")
    print("\n".join(f"{backend.name}: {backend.device}" for backend in backends))
    sys.exit(0 if report(parts(backends), only) else 1)


def parts(backends: list[Backend]) -> dict[str, Callable[[], Iterable[Row]]]:
    from . import kernels, networks, rivals

    gpu = backends[0]
    return {
        "kernels": lambda: kernels.against_the_cpu(gpu),
        "sanitizer": kernels.sanitized,
        "graphs": lambda: (row for backend in backends for row in networks.against_fp32(backend)),
        "latency": lambda: rivals.latency(backends, "student"),
        "describer-latency": lambda: rivals.latency(backends, "describer"),
        "detect": lambda: rivals.detect(backends),
        "kernel-times": lambda: rivals.kernel_times(gpu),
    }


def report(checks: dict[str, Callable[[], Iterable[Row]]], only: list[str] | None) -> bool:
    passed, began = True, time.monotonic()
    for name in only or checks:
        for good, figure in checks[choose("--only", name, checks)]():
            print(f"{'pass' if good else 'FAIL'}  {name}: {figure}", flush=True)
            passed &= good
    print(f"It took {time.monotonic() - began:.0f} s.")
    return passed


if __name__ == "__main__":
    main_of(gpu_check)
