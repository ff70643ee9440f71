"""What the two GPU back ends share: all but turning a graph into something that runs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt import _kernels
from ocr_rt.engines.backend import ALWAYS_FP32, Buffer, Engine, Shape, Work
from ocr_rt.engines.cuda import Gpu, GpuBuffer
from ocr_rt.engines.graphs import Files
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.errors import SetupError

Self = TypeVar("Self", bound="GpuBackend")


class GpuBackend(ABC):
    on_cpu = False
    shortcuts = Shortcuts()
    lower_precisions: Sequence[str]

    def __init__(self) -> None:
        self._gpu = Gpu()
        if not _kernels.HAS_CUDA:
            raise SetupError("The kernels were built without CUDA. Install ocr-rt again with nvcc on PATH.")
        self.stream = self._gpu.stream

    def taking(self: Self, shortcuts: Shortcuts) -> Self:
        twin = copy.copy(self)
        twin.shortcuts = shortcuts
        return twin

    def precisions(self, graph: str) -> Sequence[str]:
        return ["fp32"] if graph in ALWAYS_FP32 else [*self.lower_precisions, "fp32"]

    def buffer(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        return GpuBuffer.zeros(self._gpu, shape, dtype)

    @abstractmethod
    def load(self, files: Files, graph: str) -> Engine: ...

    def load_describer(self, files: Files, blank: np.ndarray) -> Engine:
        return self.load(files, "describer")

    def record(self, work: Work) -> Work:
        self._gpu.rehearse(work)
        return self._capture(work)

    def adopt_thread(self) -> None:
        self._gpu.adopt_thread()

    def wait(self) -> None:
        self._gpu.wait()

    def _capture(self, work: Work) -> Work:
        return self._gpu.capture(work)
