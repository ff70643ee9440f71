"""From a torch module to the bytes of an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
import torch

from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.errors import SetupError

OPSET = 18  # the highest that TensorRT 10.3 and OpenVINO both cover well
_SMALL = 1024  # values; biases and scales stay as they are


class Form(NamedTuple):
    """The first arguments of `to_onnx`."""

    model: torch.nn.Module
    inputs: Mapping[str, torch.Tensor]
    outputs: Sequence[str]


def to_onnx(
    model: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    half_weights: bool = False,
) -> bytes:
    """A graph with the static shapes of `inputs`. It is checked against the model on those inputs, so they
    should not be trivial. `half_weights` halves the file, and still computes in FP32."""
    onnx = unchecked_onnx(model, inputs, outputs, half_weights)
    _check(onnx, model, inputs, outputs, tolerance=3e-2 if half_weights else 1e-3)
    return onnx


def unchecked_onnx(
    model: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str], half_weights: bool = False
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch's own internals
        program = torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for value in (value for node in graph for value in node.outputs if value.name in inputs):
        value.name = f"{value.name}.result"  # torch names the result of `where` so, even if an input has that name
    if half_weights:
        _halve_weights(graph)
    graph.metadata_props.clear()
    for node in graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return ir.to_proto(program.model).SerializeToString()


def _check(
    onnx: bytes, model: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str], tolerance: float
) -> None:
    """An engine's optimiser can get one particular shape wrong, and say nothing."""
    engine = open_backend("openvino").load({graph_file("new"): onnx}, "new")
    for name, buffer in engine.inputs.items():
        buffer.upload(inputs[name].numpy())
    engine.run()
    with torch.no_grad():
        results = model(*inputs.values())
    for name, result in zip(outputs, results if isinstance(results, tuple) else [results], strict=True):
        expected = result.numpy()
        # Not every value: a threshold in a graph can fall either way for a few.
        if np.isclose(engine.outputs[name].download(), expected, tolerance, tolerance * expected.std()).mean() < 0.98:
            raise SetupError(
                f"OpenVINO computes {name!r} of the exported {type(model).__name__} differently from torch, so it "
                "will not be used. Try another version of openvino, and report this."
            )


def _halve_weights(graph: ir.Graph) -> None:
    for name, value in list(graph.initializers.items()):
        tensor = value.const_value
        if tensor is None or tensor.dtype != ir.DataType.FLOAT or tensor.size <= _SMALL:
            continue
        half = ir.val(f"{name}.half", const_value=ir.tensor(tensor.numpy().astype(np.float16), name=f"{name}.half"))
        cast = ir.node("Cast", [half], {"to": int(ir.DataType.FLOAT)})
        cast.outputs[0].name = f"{name}.float"
        value.replace_all_uses_with(cast.outputs[0])
        del graph.initializers[name]
        graph.register_initializer(half)
        graph.insert_before(graph[0], cast)
