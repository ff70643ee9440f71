"""The CUDA kernels against the C++ ones. As a program, which takes sizes as HxW, it is what a sanitizer watches."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from ocr_rt.engines.backend import Backend, Buffer
from ocr_rt.engines.select import GPUS, first_working

from ..checks import Row
from ..kernel_cases import Case, cases

SIZES = (480, 640), (1, 1), (37, 53), (481, 643), (3, 1031), (720, 1280)
_TOOLS = "memcheck", "racecheck", "synccheck"


def on_device(gpu: Backend, case: Case, shift: int = 0) -> list[Buffer]:
    """Its inputs and outputs. Each ends where its allocation does, and begins `shift` values into it."""
    buffers = []
    for array in *case.inputs, *case.outputs:
        whole = gpu.buffer((array.size + shift,), array.dtype)
        buffers.append(whole.part(shift * array.itemsize, array.shape, array.dtype))
        buffers[-1].upload(array)
    return buffers


def against_the_cpu(gpu: Backend, sizes: tuple[tuple[int, int], ...] = SIZES) -> Iterator[Row]:
    worst = dict[str, float]()
    for index, size in enumerate(sizes):
        for name, case in (*cases(*size).items(), *cases(*size, empty=True).items()):
            case.outputs[0].fill(77)
            buffers = on_device(gpu, case, shift=index % 2)
            case.kernel(*(buffer.device for buffer in buffers), stream=gpu.stream)
            case.kernel(*case.inputs, *case.outputs, stream=0)
            differing = ~np.isclose(buffers[len(case.inputs)].download(), case.outputs[0], rtol=1e-4, atol=1e-4)
            worst[name] = max(worst.get(name, 0.0), float(differing.mean()))
    for name, share in worst.items():
        allowed = 1e-4 if name.startswith("paint") else 0  # two classes can tie to within rounding
        yield share <= allowed, f"{name}: at worst {share:.2g} of values differ, on odd, empty and unaligned inputs"
    for name, case in cases(37, 53).items():
        yield _refuses_strides(gpu, case), f"{name}: a strided input is refused, not misread"


def _refuses_strides(gpu: Backend, case: Case) -> bool:
    buffers, like = on_device(gpu, case), case.inputs[0]
    interface = buffers[0].device.__cuda_array_interface__ | {"strides": like.T.copy().T.strides}  # type: ignore[attr-defined]
    try:
        case.kernel(
            SimpleNamespace(__cuda_array_interface__=interface), *(b.device for b in buffers[1:]), stream=gpu.stream
        )
    except ValueError as error:
        return "contiguous" in str(error)
    return False


def sanitized() -> Iterator[Row]:
    if not (sanitizer := shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")):
        yield False, "compute-sanitizer is not on PATH; it comes with the CUDA toolkit"
        return
    for tool in _TOOLS:
        # cuda-bindings looks up functions of newer drivers, and each miss would count as an error.
        options = "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"
        command = [sanitizer, *options, sys.executable, "-m", "bench.gpu.kernels"]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        yield result.returncode == 0, f"{tool}: {result.stdout.strip()[-2000:]}"


if __name__ == "__main__":
    sizes = tuple((int(rows), int(columns)) for rows, columns in (each.split("x") for each in sys.argv[1:]))
    faults = [words for good, words in against_the_cpu(first_working(GPUS), sizes or SIZES[:3]) if not good]
    sys.exit("\n".join(faults) or 0)
