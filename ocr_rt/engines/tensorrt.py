"""The TensorRT back end. TensorRT reports failure by returning None or False, so every result is checked."""

from collections.abc import Sequence
from types import ModuleType
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt import _kernels
from ocr_rt.engines.backend import Buffer, Engine, Rows
from ocr_rt.engines.cuda import Gpu, GpuBuffer
from ocr_rt.errors import PlanError, SetupError, needs_extra
from ocr_rt.files import cache_folder, checksum, fingerprint, write_bytes
from ocr_rt.manifest import Shortcuts
from ocr_rt.plan import Files, graph_file
from ocr_rt.terminal import say

T = TypeVar("T")


def _checked(result: T, step: str) -> T:
    if result is None or result is False:
        raise PlanError(f"TensorRT could not {step}; its own message is above. --backend openvino needs no GPU.")
    return result


def build_engine(trt: ModuleType, logger: object, onnx: bytes, graph: str) -> bytes:
    """The network is strongly typed, as TensorRT 11 requires: its precision is the ONNX graph's."""
    builder = trt.Builder(logger)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = _checked(builder.create_network(flags), "create a network")
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx):
        faults = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise PlanError(f"TensorRT cannot parse the plan's {graph}: {faults}")
    return bytes(_checked(builder.build_serialized_network(network, builder.create_builder_config()), f"build {graph}"))


class TensorRtBackend:
    name = "tensorrt"
    skips_rows = False
    shortcuts = Shortcuts()

    def __init__(self) -> None:
        gpu = Gpu()
        with needs_extra("tensorrt"):
            import tensorrt
        if not _kernels.HAS_CUDA:
            raise SetupError("The kernels were built without CUDA. Install ocr-rt again with nvcc on PATH.")
        self._trt, self._logger = tensorrt, tensorrt.Logger(tensorrt.Logger.WARNING)
        self._runtime = tensorrt.Runtime(self._logger)
        self.device, self.stream = f"{gpu.name}, TensorRT {tensorrt.__version__}", gpu.stream

    def precisions(self, graph: str) -> Sequence[str]:
        return "int8", "fp32"

    def buffer(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        return GpuBuffer(shape, dtype, self.stream)

    def load(self, files: Files, graph: str, **shared: Buffer) -> Engine:
        (serialised,) = self.build(files, graph).values()
        engine = _checked(self._runtime.deserialize_cuda_engine(serialised), f"load {graph}")
        context = _checked(engine.create_execution_context(), f"prepare {graph}")
        inputs: dict[str, Buffer] = {}
        outputs: dict[str, Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape, dtype = (
                tuple(engine.get_tensor_shape(name)),
                self._trt.nptype(engine.get_tensor_dtype(name)),
            )
            buffer = shared.get(name) or self.buffer(shape, dtype)
            _checked(context.set_tensor_address(name, cast(GpuBuffer, buffer).address), f"bind {name}")
            (inputs if engine.get_tensor_mode(name) == self._trt.TensorIOMode.INPUT else outputs)[name] = buffer

        def run(rows: Rows) -> None:
            _checked(context.execute_async_v3(self.stream), f"run {graph}")

        return Engine(inputs, outputs, run)

    def load_describer(self, files: Files, blank: np.ndarray) -> Engine:
        return self.load(files, "describer")

    def build(self, files: Files, graph: str) -> Files:
        """The engine from the plan or the cache, or else a new one. Its name ties it to the graph and the device."""
        onnx = files[graph_file(graph, self.shortcuts.precision(graph))]
        name = f"{graph}.{fingerprint(self.device, checksum(onnx))}"
        member, cached = f"engines/{name}", cache_folder("engines") / name
        if member in files:
            return {member: files[member]}
        if not cached.exists():
            say(f"Building {graph} for {self.device}. This happens once, and can take minutes.")
            write_bytes(cached, build_engine(self._trt, self._logger, onnx, graph))
        return {member: cached.read_bytes()}
