"""The CPU back end."""

import sys

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.engines.backend import Buffer, Engine
from ocr_rt.errors import PlanError
from ocr_rt.plan import Files, graph_file

# Importing openvino sends a usage event, unless this package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

# Their inputs are coordinates, which bf16 would round to a few millimetres or pixels.
_ALWAYS_FP32 = {"policy", "sam_decoder"}


class HostBuffer:
    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.host = np.zeros(shape, dtype)
        self.device: object = self.host

    def upload(self, values: np.ndarray) -> None:
        self.host[...] = values

    def download(self) -> np.ndarray:
        return self.host


class OpenVinoBackend:
    name = "openvino"
    stream = 0

    def __init__(self) -> None:
        self._core = ov.Core()
        has_bf16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precisions = ("bf16", "fp32") if has_bf16 else ("fp32",)
        self.precision = self.precisions[0]
        self.device = f"{self._core.get_property('CPU', 'FULL_DEVICE_NAME').strip()} ({self.precisions[0]})"

    def buffer(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        return HostBuffer(shape, dtype)

    def load(self, files: Files, graph: str, **shared: Buffer) -> Engine:
        reduced = self.precision == "bf16" and graph not in _ALWAYS_FP32
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if reduced else "f32",
            "ENABLE_CPU_PINNING": False,  # a pinned thread cannot step aside for another process
        }
        onnx = files[graph_file(graph)]
        try:
            model = self._core.compile_model(self._core.read_model(onnx), "CPU", options)
        except RuntimeError as error:
            raise PlanError(f"OpenVINO cannot compile the plan's {graph}: {str(error).strip()}") from error
        request = model.create_infer_request()

        def bind(port: ov.ConstOutput) -> Buffer:
            buffer = shared.get(port.any_name) or self.buffer(tuple(port.shape), port.element_type.to_dtype())
            request.set_tensor(port, ov.Tensor(buffer.host, shared_memory=True))
            return buffer

        def run() -> None:
            request.infer(share_outputs=True)

        return Engine({p.any_name: bind(p) for p in model.inputs}, {p.any_name: bind(p) for p in model.outputs}, run)

    def build(self, files: Files, graph: str) -> Files:
        self.load(files, graph).run()  # a check; compiling is quick enough that nothing need be stored
        return {}
