"""A GPU on the CPU: the unchanged .cu files, behind a driver that NVIDIA's own bindings load."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
_COMPILER = "g++", "-std=c++17", "-fPIC", "-fopenmp-simd", f"-I{HERE}", f"-I{CSRC}"
_SANITIZERS = {"address": ("address,undefined", "libasan.so"), "thread": ("thread", "libtsan.so")}
_LAUNCH = re.compile(r"(\w+)<<<(.*)>>>\((\w+)\)")
_NO_SPARSE_NETWORK = """
#include "sparse/binding.h"
void ocr::sparse::bind(pybind11::module_& module) { module.attr("INSTRUCTION_SETS") = pybind11::tuple(); }
"""


def cuda_sources():
    return {
        path.name: path.read_text() for path in sorted([*CSRC.glob("*.cuh"), *CSRC.glob("*.cu")], key=_headers_first)
    }


def _headers_first(path):
    return path.suffix != ".cuh", path.name


def _compile(source, output, *options):
    subprocess.run(
        [*_COMPILER, "-o", output, "-x", "c++", "-", "-x", "none", *options], input=source.encode(), check=True
    )


def _included(*paths):
    return "".join(f'#include "{path}"\n' for path in paths)


class EmulatedGpu:
    def __init__(self, folder, sanitizer):
        """It is built in a new `folder`, to run under the address or the thread sanitizer."""
        self._folder, (self._checks, self._runtime) = folder, _SANITIZERS[sanitizer]
        folder.mkdir(exist_ok=True)
        watching = ["-DWATCHING_RACES"] * (sanitizer == "thread")
        driver = _included(HERE / "threads.cpp", HERE / "driver.cpp")
        _compile(driver, folder / "libcuda.so.1", "-shared", "-O1", "-Wl,-soname,libcuda.so.1", *watching)
        includes = f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"
        binding = _included(CSRC / "module.cpp") + _NO_SPARSE_NETWORK
        _compile(binding, folder / "binding.o", "-c", "-DOCR_WITH_CUDA", "-fvisibility=hidden", *includes)
        twins = _included(*(path.with_suffix(".cpp") for path in CSRC.glob("*.cu")))
        _compile(twins, folder / "twins.o", "-c", "-O1", "-Dtarget_clones(...)=")
        self.load(cuda_sources())

    def load(self, sources):
        """Builds those CUDA files, by name, in the place of the last."""
        text = "".join(f'#line 1 "{name}"\n{source}' for name, source in sources.items())
        text = _LAUNCH.sub(r"emulated::launch(\1, \3, \2)", re.sub(r'#include "\w+\.cuh"|#pragma once', "", text))
        parts = (self._folder / name for name in ("binding.o", "twins.o", "libcuda.so.1"))
        checks = f"-fsanitize={self._checks}", "-fno-sanitize-recover=all"
        _compile(text, self._folder / "_kernels.so", "-shared", "-O1", "-g1", *checks, *parts)

    def run(self, *arguments):
        """Python, on a machine with this GPU."""
        # The sanitizer must come first, and must find the C++ library there to catch its exceptions.
        preloaded = (_library(name) for name in (self._runtime, "libstdc++.so"))
        environment = os.environ | {
            "EMULATED_KERNELS": str(self._folder / "_kernels.so"),
            "LD_LIBRARY_PATH": str(self._folder),
            "PYTHONPATH": os.pathsep.join([str(HERE / "site"), str(HERE.parents[1])]),
            "ASAN_OPTIONS": "detect_leaks=0:alloc_dealloc_mismatch=0",
            "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
            "TBB_ENABLE_SANITIZERS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        # A sanitizer's own memory can clash with randomised addresses.
        command = "setarch", "-R", "env", f"LD_PRELOAD={' '.join(preloaded)}", sys.executable, *map(str, arguments)
        return subprocess.run(command, env=environment, capture_output=True, text=True)


def _library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
