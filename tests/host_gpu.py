"""A stand-in for CUDA's driver, so that the GPU back ends' own code runs here. No test that uses it has run on a GPU.

Device memory is host memory apart from the pinned twins, so a missing copy shows. Each call is first made on NVIDIA's
real binding, which checks its arguments before it finds that there is no driver. A graph replays the Python that was
captured, and a capture refuses what CUDA's would.
"""

import ctypes
from collections import Counter
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import numpy as np
import torch
from cuda.bindings import driver

from ocr_rt import _kernels
from ocr_rt.engines import cuda
from ocr_rt.engines.gpu import GpuBackend
from ocr_rt.engines.torch import TorchBackend

_NOT_IN_A_CAPTURE = {"cuStreamSynchronize", "cuMemAlloc", "cuMemAllocHost"}
_DEVICE_ARRAY, _AS_TENSOR = cuda._DeviceArray, torch.as_tensor


class HostDriver:
    def __init__(self):
        self.calls, self.capturing, self._memory, self._graphs, self._work = Counter(), False, {}, [], None

    def __getattr__(self, name):
        if not name.startswith("cu"):
            return getattr(driver, name)

        def call(*arguments):
            assert not (self.capturing and name in _NOT_IN_A_CAPTURE), f"{name} during a capture"
            if not self.calls[name] and driver_is_absent():
                with suppress(RuntimeError):
                    getattr(driver, name)(*arguments)
            self.calls[name] += 1
            return driver.CUresult.CUDA_SUCCESS, self._answer(name, *arguments)

        return call

    def _answer(self, name, *arguments):
        if name in ("cuMemAlloc", "cuMemAllocHost"):
            memory = np.full(arguments[0], 0xFF, np.uint8)
            self._memory[memory.ctypes.data] = memory
            return memory.ctypes.data
        if name in ("cuMemFree", "cuMemFreeHost"):
            return self._memory.pop(arguments[0])
        if name.startswith("cuMemcpy"):
            return ctypes.memmove(*arguments[:3])
        if name in ("cuStreamBeginCapture", "cuStreamEndCapture"):
            self.capturing = "Begin" in name
        if name == "cuGraphInstantiate":
            self._graphs.append(self._work)
            return len(self._graphs)
        if name == "cuGraphLaunch":
            return self._graphs[arguments[0] - 1]()
        return b"Stand-in\0" if name == "cuDeviceGetName" else 1


def driver_is_absent():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    return False


class _HostArray(np.ndarray):
    """What kernels and torch take as the CPU's, at a device address."""


def _device_array(address, like):
    memory = np.ctypeslib.as_array((ctypes.c_byte * like.nbytes).from_address(address))
    array = _HostArray(like.shape, like.dtype, memory)
    array.__cuda_array_interface__ = _DEVICE_ARRAY(address, like).__cuda_array_interface__
    return array


def install(patch):
    """From now on `torch` names a back end that works."""
    stand_in = HostDriver()

    def capture(backend, work):
        stand_in._work = work
        return GpuBackend._capture(backend, work)

    patch.setattr(cuda, "driver", stand_in)
    patch.setattr(cuda, "_DeviceArray", _device_array)
    patch.setattr(_kernels, "HAS_CUDA", True)
    patch.setattr(TorchBackend, "torch_device", "cpu")
    patch.setattr(TorchBackend, "lower_precisions", ())  # this processor has no half-precision arithmetic
    patch.setattr(TorchBackend, "_capture", capture)
    patch.setattr(
        torch,
        "cuda",
        SimpleNamespace(
            **vars(torch.cuda) | {"is_available": lambda: True, "ExternalStream": int, "stream": nullcontext}
        ),
    )
    patch.setattr(torch, "as_tensor", lambda data, **options: _AS_TENSOR(np.asarray(data), **options))
    return stand_in
