"""A network's INT8 form, calibrated on some frames."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from ocr_rt import _kernels
from ocr_rt.perception.spec import Normalisation
from ocr_rt.terminal.output import progress

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when ONNX Runtime is imported
from onnxruntime import quantization

_SPARED = "student.classify.", "student.looks."  # the weights that give its outputs


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[dict[str, np.ndarray]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def quantise(graph: str, original: bytes, seen: Sequence[tuple[np.ndarray, np.ndarray]], scale: Normalisation) -> bytes:
    """Symmetric, with biases left in FP32: the one form that both TensorRT and OpenVINO take."""
    (port,) = onnx.load_from_string(original).graph.input

    def batch(rgb: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
        images = np.empty([side.dim_value for side in port.type.tensor_type.shape.dim], np.float32)
        _kernels.masked_crop(rgb, labels, images, scale.mean, scale.std)
        return {port.name: images}

    logging.getLogger().addHandler(logging.NullHandler())  # ONNX Runtime gives advice through the root logger
    with TemporaryDirectory() as folder:
        given, folded, result = (Path(folder) / f"{name}.onnx" for name in ("given", "folded", "int8"))
        given.write_bytes(original)
        quantization.quant_pre_process(given, folded, skip_symbolic_shape=True)  # half-precision weights become FP32
        convolutions = [node for node in onnx.load(folded).graph.node if node.op_type == "Conv"]
        products = ["Conv"] if graph in ("student", "describer") else ["MatMul"]
        quantization.quantize_static(
            folded,
            result,
            _Batches(batch(*each) for each in progress(seen, f"Calibrating the {graph}", len(seen))),
            op_types_to_quantize=products,
            nodes_to_exclude=[node.name for node in convolutions if node.input[1].startswith(_SPARED)],
            per_channel=True,
            reduce_range=True,  # AVX2's 8-bit products saturate otherwise
            extra_options={
                "ActivationSymmetric": True,
                "QuantizeBias": False,
                "OpTypesToExcludeOutputQuantization": products,
                "MatMulConstBOnly": True,
            },
        )
        return result.read_bytes()
