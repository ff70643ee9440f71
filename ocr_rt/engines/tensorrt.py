"""The TensorRT back end. TensorRT reports failure by returning None or False, so every result is checked."""

import platform
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeVar, cast

from ocr_rt.engines.backend import Buffer, Engine, Rows
from ocr_rt.engines.cuda import GpuBuffer
from ocr_rt.engines.gpu import GpuBackend
from ocr_rt.engines.graphs import Files, engine_folder, graph_file
from ocr_rt.errors import PlanError, SetupError, needs_extra
from ocr_rt.storage.cache import cached
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.terminal.output import working

T = TypeVar("T")

_MEND = "Install the TensorRT that is made for this driver and CUDA, or use --backend openvino."


def _checked(result: T, step: str) -> T:
    if result is None or result is False:
        raise PlanError(f"TensorRT could not {step}; its own message is above. --backend openvino needs no GPU.")
    return result


@cache
def _library() -> tuple[ModuleType, object]:
    """With its logger. TensorRT keeps the first one that it is given for as long as the process lives."""
    try:
        with needs_extra("tensorrt"):
            import tensorrt
    except (ImportError, OSError) as error:
        raise SetupError(
            f"TensorRT is installed, but a library of its own cannot be loaded: {error}. {_MEND}"
        ) from error
    return tensorrt, tensorrt.Logger(tensorrt.Logger.WARNING)


def _created(kind: Callable[[object], Any], logger: object) -> Any:
    try:
        return kind(logger)
    except TypeError as error:  # how its bindings report a null pointer
        raise SetupError(f"TensorRT cannot start on this GPU; its own message is above. {_MEND}") from error


def build_engine(trt: ModuleType, logger: object, onnx: bytes, graph: str, precision: str) -> bytes:
    """The network is strongly typed, as TensorRT 11 requires: its precision is the ONNX graph's."""
    if precision == "fp16":
        from ocr_rt.engines.half import ir, read_graph

        onnx = ir.to_proto(read_graph(onnx, graph, precision)).SerializeToString()
    builder = _created(trt.Builder, logger)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = _checked(builder.create_network(flags), "create a network")
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx):
        faults = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise PlanError(f"TensorRT cannot parse the plan's {graph}: {faults}")
    config = _checked(builder.create_builder_config(), "configure a build")
    if precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and no more precise than FP16
    return bytes(_checked(builder.build_serialized_network(network, config), f"build {graph}"))


class TensorRtBackend(GpuBackend):
    name = "tensorrt"
    lower_precisions = "int8", "fp16"

    def __init__(self) -> None:
        super().__init__()
        self._trt, self._logger = _library()
        self.device = f"{self._gpu.name} on {platform.machine()}, TensorRT {self._trt.__version__}"
        self._runtime = _created(self._trt.Runtime, self._logger)

        def try_builder() -> bytes:
            _created(self._trt.Builder, self._logger)
            return b""

        cached("checks", f"builder.{fingerprint(self.device)}", try_builder)  # once, since it loads a gigabyte

    def load(self, files: Files, graph: str) -> Engine:
        (serialised,) = self.build(files, graph).values()
        engine = _checked(self._runtime.deserialize_cuda_engine(serialised), f"load {graph}")
        context = _checked(engine.create_execution_context(), f"prepare {graph}")
        inputs: dict[str, Buffer] = {}
        outputs: dict[str, Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            buffer = self.buffer(tuple(engine.get_tensor_shape(name)), self._trt.nptype(engine.get_tensor_dtype(name)))
            (inputs if engine.get_tensor_mode(name) == self._trt.TensorIOMode.INPUT else outputs)[name] = buffer

        def attach(name: str, buffer: Buffer) -> None:
            _checked(context.set_tensor_address(name, cast(GpuBuffer, buffer).address), f"bind {name}")

        def run(rows: Rows) -> None:
            _checked(context.execute_async_v3(self.stream), f"run {graph}")

        return Engine(inputs, outputs, attach, run)

    def build(self, files: Files, graph: str) -> Files:
        """The engine from the plan or the cache, or else a new one. Its name ties it to the graph and the device."""
        precision = self.shortcuts.precision(graph)
        onnx = files[graph_file(graph, precision)]
        name = f"{graph}.{precision}.{fingerprint(self.device, checksum(onnx))}"

        def make() -> bytes:
            with working(f"Building {graph} at {precision} for {self.device}. It happens once, and can take minutes."):
                return build_engine(self._trt, self._logger, onnx, graph, precision)

        member = engine_folder(self.device) + name
        return {member: files[member] if member in files else cached("engines", name, make)}
