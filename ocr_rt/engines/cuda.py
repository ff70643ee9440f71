"""GPU memory and a stream, through CUDA's driver API, which needs no toolkit."""

import ctypes
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.errors import SetupError, needs_extra

with needs_extra("tensorrt"):
    from cuda.bindings import driver


def _call(name: str, *arguments: object) -> Any:
    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise SetupError(f"CUDA's {name} failed with {status.name}. Check the GPU with nvidia-smi.")
    return results[0] if results else None


class Gpu:
    """The first GPU's primary context, which TensorRT and the kernels share, on the calling thread."""

    def __init__(self) -> None:
        try:
            _call("cuInit", 0)
        except (RuntimeError, SetupError) as error:
            raise SetupError("No NVIDIA GPU with a working driver was found. Use --backend openvino.") from error
        device = _call("cuDeviceGet", 0)
        self.name = _call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        _call("cuCtxSetCurrent", _call("cuDevicePrimaryCtxRetain", device))
        self.stream = int(_call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value))


class _DeviceArray:
    def __init__(self, address: int, like: np.ndarray) -> None:
        interface = {"shape": like.shape, "typestr": like.dtype.str, "data": (address, False), "version": 3}
        self.__cuda_array_interface__ = interface


class GpuBuffer:
    """Device memory, with a pinned twin on the host."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, stream: int) -> None:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._stream, self._size = stream, size
        self._pinned = int(_call("cuMemAllocHost", size))
        memory = (ctypes.c_byte * size).from_address(self._pinned)
        weakref.finalize(memory, driver.cuMemFreeHost, self._pinned)  # after the last view of `host`
        self.host = np.ctypeslib.as_array(memory).view(dtype).reshape(shape)
        self.address = int(_call("cuMemAlloc", size))
        weakref.finalize(self, driver.cuMemFree, self.address)
        self.device: object = _DeviceArray(self.address, self.host)

    def upload(self, values: np.ndarray) -> None:
        _call("cuStreamSynchronize", self._stream)  # an earlier copy may still be reading `host`
        self.host[...] = values
        _call("cuMemcpyHtoDAsync", self.address, self._pinned, self._size, self._stream)

    def download(self) -> np.ndarray:
        _call("cuMemcpyDtoHAsync", self._pinned, self.address, self._size, self._stream)
        _call("cuStreamSynchronize", self._stream)
        return self.host
