"""GPU memory, a stream and CUDA graphs, through the driver's API, which needs no toolkit."""

import ctypes
import gc
import math
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.engines.backend import Shape, Work
from ocr_rt.errors import NoGpu, SetupError, needs_extra

with needs_extra("gpu"):
    from cuda.bindings import driver


def call(name: str, *arguments: object) -> Any:
    """One of the driver's functions, with its status checked."""
    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise SetupError(f"CUDA's {name} failed with {status.name}. Check the GPU with nvidia-smi.")
    return results[0] if results else None


class Gpu:
    """The first GPU's primary context, which TensorRT, torch and the kernels share."""

    def __init__(self) -> None:
        try:
            call("cuInit", 0)
        except (RuntimeError, SetupError) as error:
            raise NoGpu("No NVIDIA GPU with a working driver was found. Use --backend openvino.") from error
        device, attributes = call("cuDeviceGet", 0), driver.CUdevice_attribute
        major = call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        minor = call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        model = call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        size = call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)
        self.name = f"{model} (sm_{major}{minor}, {size} SMs)"  # every Orin has one name, from the Nano to the AGX
        self._context, self._threads = call("cuDevicePrimaryCtxRetain", device), threading.local()
        self.adopt_thread()
        self.stream = int(call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value))

    def adopt_thread(self) -> None:
        if not getattr(self._threads, "has_context", False):
            call("cuCtxSetCurrent", self._context)
            self._threads.has_context = True

    def wait(self) -> None:
        call("cuStreamSynchronize", self.stream)

    def rehearse(self, work: Work) -> None:
        """Before a capture. A first run allocates and chooses kernels, and garbage may own memory: a capture
        survives neither that nor a free."""
        work()
        self.wait()
        gc.collect()

    def capture(self, work: Work) -> Work:
        call("cuStreamBeginCapture", self.stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            work()
        finally:
            graph = call("cuStreamEndCapture", self.stream)
        executable = call("cuGraphInstantiate", graph, 0)
        call("cuGraphDestroy", graph)

        def replay() -> None:
            call("cuGraphLaunch", executable, self.stream)

        weakref.finalize(replay, driver.cuGraphExecDestroy, executable)
        return replay


class _Memory:
    """Device memory, with a pinned twin on the host."""

    def __init__(self, size: int) -> None:
        pinned = int(call("cuMemAllocHost", size))
        twin = (ctypes.c_byte * size).from_address(pinned)
        weakref.finalize(twin, driver.cuMemFreeHost, pinned)  # after the last view of `host`
        self.host = np.ctypeslib.as_array(twin)
        self.address = int(call("cuMemAlloc", size))
        weakref.finalize(self, driver.cuMemFree, self.address)


class _DeviceArray:
    def __init__(self, address: int, like: np.ndarray) -> None:
        interface = {"shape": like.shape, "typestr": like.dtype.str, "data": (address, False), "version": 2}
        self.__cuda_array_interface__ = interface


class GpuBuffer:
    def __init__(self, gpu: Gpu, memory: _Memory, offset: int, shape: Shape, dtype: DTypeLike) -> None:
        self._gpu, self._memory, self._offset = gpu, memory, offset
        self.host: np.ndarray = np.ndarray(shape, dtype, memory.host, offset)
        self.address = memory.address + offset
        self.device: object = _DeviceArray(self.address, self.host)

    @classmethod
    def zeros(cls, gpu: Gpu, shape: Shape, dtype: DTypeLike) -> "GpuBuffer":
        buffer = cls(gpu, _Memory(math.prod(shape) * np.dtype(dtype).itemsize), 0, shape, dtype)
        buffer.upload(np.zeros((), dtype))
        gpu.wait()  # the caller may write to `host` next
        return buffer

    def part(self, offset: int, shape: Shape, dtype: DTypeLike) -> "GpuBuffer":
        return GpuBuffer(self._gpu, self._memory, self._offset + offset, shape, dtype)

    def send(self) -> None:
        call("cuMemcpyHtoDAsync", self.address, self.host.ctypes.data, self.host.nbytes, self._gpu.stream)

    def fetch(self) -> None:
        call("cuMemcpyDtoHAsync", self.host.ctypes.data, self.address, self.host.nbytes, self._gpu.stream)

    def upload(self, values: np.ndarray) -> None:
        self._gpu.wait()  # an earlier copy may still be reading `host`
        self.host[...] = values
        self.send()

    def download(self) -> np.ndarray:
        self.fetch()
        self._gpu.wait()
        return self.host
