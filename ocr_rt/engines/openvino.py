"""The CPU back end."""

import copy
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt import _kernels
from ocr_rt.engines.backend import ALWAYS_FP32, Buffer, Engine, Rows, Shape, Work
from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.engines.sparse import MAX_THREADS, REACH, sparse_network
from ocr_rt.errors import PlanError

# Importing openvino sends a usage event, unless this package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402
from openvino import opset13, passes  # noqa: E402

_IS_ARM = platform.machine() == "aarch64"  # where OpenVINO runs most of an INT8 graph in floats, after rounding it
_HINTS = {"bf16": "bf16", "fp16": "f16"}


class HostBuffer:
    def __init__(self, host: np.ndarray) -> None:
        self.host = host
        self.device: object = host

    def part(self, offset: int, shape: Shape, dtype: DTypeLike) -> "HostBuffer":
        return HostBuffer(np.ndarray(shape, dtype, self.host, offset))

    def send(self) -> None:
        """There is one memory."""

    fetch = send

    def upload(self, values: np.ndarray) -> None:
        self.host[...] = values

    def download(self) -> np.ndarray:
        return self.host


class OpenVinoBackend:
    name = "openvino"
    stream = 0
    on_cpu = True
    shortcuts = Shortcuts()

    def __init__(self) -> None:
        self._core = ov.Core()
        lower = "fp16" if _IS_ARM else "bf16"
        has_lower = lower.upper() in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._floats = (lower, "fp32") if has_lower else ("fp32",)
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        features = ", ".join([*_kernels.INSTRUCTION_SETS[:1], *self._floats])
        self.device = f"{processor} ({features}), OpenVINO {ov.__version__.partition('-')[0]}"

    def taking(self, shortcuts: Shortcuts) -> "OpenVinoBackend":
        twin = copy.copy(self)
        twin.shortcuts = shortcuts
        return twin

    def precisions(self, graph: str) -> Sequence[str]:
        if graph in ALWAYS_FP32:
            return ["fp32"]
        usual = list(self._floats) if _IS_ARM else ["int8", *self._floats]
        if graph == "describer" and _kernels.INSTRUCTION_SETS:
            # A matrix unit multiplies several times as fast as vectors do, which is more than skipping saves.
            usual.insert(-1 if "amx_bf16" in Path("/proc/cpuinfo").read_text() else 0, "int16")
        return usual

    def buffer(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        return HostBuffer(np.zeros(shape, dtype))

    def load(self, files: Files, graph: str) -> Engine:
        return self._bind(self._compile(self._read(files, graph), graph))

    def load_describer(self, files: Files, blank: np.ndarray) -> Engine:
        """The convolutions run on the rows that are asked for. The attention pool runs on all, since its time goes
        to reading its weights; so beside int16 it is in bf16, where there is any."""
        model = self._read(files, "describer")
        int16 = self.shortcuts.precision("describer") == "int16"
        if all(node.get_type_name() != "Relu" for node in model.get_ops()):  # it is no ResNet, and runs whole
            if int16:
                raise PlanError("Only a ResNet can run at int16.")
            return self._bind(self._compile(model, "describer"))
        trunk, pool = _split(model)
        inputs = {"images": self.buffer(shape := tuple(trunk.input().shape), np.float32)}
        compiled = self._compile(pool, "describer", self._floats[0] if int16 else None)
        pooling = self._bind(compiled)
        features = pooling.inputs["features"].host
        if int16:
            threads = min(compiled.get_property("INFERENCE_NUM_THREADS"), MAX_THREADS)
            network = sparse_network(trunk, blank, threads, REACH if self.shortcuts.trimmed else None)

            def convolve(rows: Sequence[int]) -> None:
                network.run(inputs["images"].host, features, rows)

        else:
            trunk.reshape([1, *shape[1:]])
            request = self._compile(trunk, "describer").create_infer_request()

            def convolve(rows: Sequence[int]) -> None:
                for row in rows:
                    image = inputs["images"].host[row, None]
                    features[row] = request.infer(image, share_inputs=True, share_outputs=True)[0][0]

        def run(rows: Rows) -> None:
            convolve(range(len(features)) if rows is None else rows)
            pooling.run()

        def attach(name: str, buffer: Buffer) -> None:
            if name in pooling.outputs:
                pooling.bind(name, buffer)

        return Engine(inputs, dict(pooling.outputs), attach, run)

    def build(self, files: Files, graph: str) -> Files:
        """Compiling is quick enough that nothing need be stored."""
        return {}

    def record(self, work: Work) -> Work:
        return work

    def adopt_thread(self) -> None:
        """Any thread will do."""

    def wait(self) -> None:
        """Nothing is queued."""

    def _read(self, files: Files, graph: str) -> ov.Model:
        onnx = files[graph_file(graph, self.shortcuts.precision(graph))]
        try:
            return self._core.read_model(onnx)
        except RuntimeError as error:
            raise PlanError(f"OpenVINO cannot read the plan's {graph}: {str(error).strip()}") from error

    def _compile(self, model: ov.Model, graph: str, precision: str | None = None) -> ov.CompiledModel:
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": _HINTS.get(precision or self.shortcuts.precision(graph), "f32"),
            "ENABLE_CPU_PINNING": False,  # a pinned thread cannot step aside for another process
        }
        try:
            return self._core.compile_model(model, "CPU", options)
        except RuntimeError as error:
            raise PlanError(f"OpenVINO cannot compile the plan's {graph}: {str(error).strip()}") from error

    def _bind(self, model: ov.CompiledModel) -> Engine:
        request = model.create_infer_request()

        def attach(name: str, buffer: Buffer) -> None:
            request.set_tensor(name, ov.Tensor(buffer.host, shared_memory=True))

        def run(rows: Rows) -> None:
            request.infer(share_outputs=True)

        def buffer(port: ov.ConstOutput) -> Buffer:
            return self.buffer(tuple(port.shape), port.element_type.to_dtype())

        # An input's `any_name` can be that of a cast which OpenVINO has removed.
        inputs = {port.get_node().get_friendly_name(): buffer(port) for port in model.inputs}
        outputs = {port.any_name: buffer(port) for port in model.outputs}
        return Engine(inputs, outputs, attach, run)


def _split(model: ov.Model) -> tuple[ov.Model, ov.Model]:
    """Up to the last ReLU, with constants folded, and after it."""
    last = [node for node in model.get_ordered_ops() if node.get_type_name() == "Relu"][-1].output(0)
    features = opset13.parameter(last.shape, np.float32, name="features")
    for reader in last.get_target_inputs():
        reader.replace_source_output(features.output(0))
    trunk, folding = ov.Model([last], model.get_parameters()), passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(trunk)
    return trunk, ov.Model(model.get_results(), [features])
