"""The CUDA kernels and the TensorRT back end, run on the CPU under a sanitizer."""

import json
import re

import numpy as np
import pytest
from emulated_gpu import HERE, EmulatedGpu, cuda_sources
from support import shortened

from ocr_rt.control.environment import EVALUATION
from ocr_rt.plan.archive import read_plan, write_archive

SIZE = "137x163"  # large enough that every barrier matters
GUARDS = {
    "barrier": re.compile(r"__syncthreads\(\);"),
    "bounds check": re.compile(r"if \(\w+ >= [^;]*\) return;"),
}


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    return EmulatedGpu(tmp_path_factory.mktemp("gpu"), "address")


def compared(gpu, *sizes):
    return gpu.run("-m", "bench.gpu.kernels", *sizes)


def without(sources, name, guard):
    return sources | {name: sources[name][: guard.start()] + sources[name][guard.end() :]}


def test_every_kernel_equals_its_twin_and_a_whole_frame_gives_the_cpus_answer(gpu, light_plan, world, tmp_path):
    result = compared(gpu, SIZE)
    assert result.returncode == 0, result.stderr

    frames = []
    for layout in 0, 1:
        world.reset(EVALUATION, 0, layout)
        frames.append(world.camera.newest().rgb)
    np.save(tmp_path / "frames.npy", frames)
    write_archive(tmp_path / "a.plan", shortened(read_plan(light_plan), bursts=1, frames=1))
    result = gpu.run(HERE / "frames.py", tmp_path / "a.plan", tmp_path / "frames.npy")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["backend"] == report["second"] == "tensorrt" and "CAPTURE" in report["refusal"]
    for frame in report["frames"]:
        assert frame["counts"] == {"allocations": 0, "uploads": 1, "launches": 1, "downloads": 1, "waits": 1}
        assert frame["distance"] < 1e-4 and frame["differing"] < 1e-3


@pytest.mark.long
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_larger_inputs_are_clean_and_each_guard_that_is_removed_is_missed(sanitizer, tmp_path):
    gpu, sources = EmulatedGpu(tmp_path, sanitizer), cuda_sources()
    result = compared(gpu, SIZE, "37x53", "3x1031", "1x1")
    assert result.returncode == 0, result.stderr

    kinds = GUARDS.values() if sanitizer == "address" else [GUARDS["barrier"]]
    guards = [(name, guard) for name, source in sources.items() for kind in kinds for guard in kind.finditer(source)]
    assert len(guards) >= 6
    reports = []
    for name, guard in guards:
        gpu.load(without(sources, name, guard))
        result = compared(gpu, SIZE)
        assert result.returncode != 0, f"{name}: {guard}"
        reports.append(result.stderr)
    assert any(("data race" if sanitizer == "thread" else "heap-buffer-overflow") in each for each in reports)
