"""`ocr-rt calibrate int8`: INT8 forms of a plan's networks, kept only where they pass the check against FP32."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from ocr_rt import _kernels
from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.source import open_source, sample_frames
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.spec import Normalisation, require_view
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, updating
from ocr_rt.plan.build import built
from ocr_rt.terminal.output import progress, say

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when ONNX Runtime is imported
from onnxruntime import quantization


def calibrate_int8(path: Path, engine: Path, backend: str | None, frames: int) -> None:
    with updating(engine) as (plan, save):
        spec, source = plan.manifest.perception, open_source(path, plan.manifest.perception.cameras)
        require_view(spec, source.first.width, source.first.height, str(path))
        pipeline = Pipeline(plan, backend, exact=True, describes=False)
        rgbs = sample_frames([view for each in source.episodes.values() for view in each.views.values()], frames)
        seen = [(rgb, pipeline.locate(rgb)) for rgb in progress(rgbs, "Locating", len(rgbs))]
        del pipeline
        scales = dict.fromkeys(("student", "sam_encoder", "dino"), IMAGENET) | {"describer": spec.what_normalisation}
        quantised = {
            graph_file(graph, "int8"): quantise(graph, plan.files[graph_file(graph)], seen, scale)
            for graph, scale in scales.items()
            if graph in plan.graphs
        }
        # What other machines found was about the INT8 graphs that these replace.
        engines = [each for each in plan.manifest.engines if "int8" not in each.shortcuts.precisions.values()]
        manifest = plan.manifest.model_copy(update={"engines": tuple(engines)})
        result = built(Plan(manifest, {**plan.files, **quantised}), backend, "int8")
        passed = [graph for graph in scales if result.manifest.engines[-1].shortcuts.precision(graph) == "int8"]
        failed = set(quantised) - {graph_file(graph, "int8") for graph in passed}
        save(Plan(result.manifest, {name: data for name, data in result.files.items() if name not in failed}))
    say(f"Wrote {engine}. INT8 serves " + (f"the {' and the '.join(passed)}." if passed else "none of its networks."))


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
        convolutions = [node.name for node in onnx.load(folded).graph.node if node.op_type == "Conv"]
        products = ["Conv"] if graph in ("student", "describer") else ["MatMul"]
        quantization.quantize_static(
            folded,
            result,
            _Batches(batch(*each) for each in progress(seen, f"Calibrating the {graph}", len(seen))),
            op_types_to_quantize=products,
            nodes_to_exclude=convolutions[-2:] if graph == "student" else [],  # which place a mask's edge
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
