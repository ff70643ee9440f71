"""Turning a residual network, as OpenVINO has read it, into the sparse int16 network of csrc/sparse."""

from typing import Any

import numpy as np

from ocr_rt import _kernels
from ocr_rt.errors import PlanError

Node = Any  # OpenVINO's

MAX_THREADS = 8  # the last layers' 49 pixels make no more tiles than that
REACH = 16  # pixels from its object, beyond which a trimmed network's fine layers are taken as blank


def sparse_network(trunk: Any, blank: np.ndarray, threads: int, reach: int | None) -> _kernels.SparseNetwork:
    """`trunk` has its constants folded. `blank`, float32 (3), is the colour that most of an input will have."""
    (image,), (result,) = trunk.get_parameters(), trunk.get_results()
    _, _, height, width = image.output(0).shape
    network = _kernels.SparseNetwork(height, width, blank.tolist(), _kernels.INSTRUCTION_SETS[0], threads, reach)
    layers = {image.name: 0}

    def layer(node: Node) -> int:
        if node.name not in layers:
            layers[node.name] = add(node)
        return layers[node.name]

    def add(node: Node, residual: int | None = None, relu: bool = False) -> int:
        """A convolution takes in the bias, the residual and the ReLU that follow it."""
        sources = _sources(node)
        match [each.get_type_name() for each in (node, *sources)]:
            case ["Relu", "Add"]:
                return add(sources[0], relu=True)
            case ["Add", "Add", _] if residual is None:
                return add(sources[0], layer(sources[1]), relu)
            case ["Add", "Convolution", "Constant"]:
                (source, weights), options = _sources(sources[0]), sources[0].get_attributes()
                geometry = options["strides"][0], options["pads_begin"][0]
                return network.convolve(layer(source), weights.data, sources[1].data.ravel(), *geometry, residual, relu)
            case ["AvgPool", _]:
                return network.average(layer(sources[0]), node.get_attributes()["kernel"][0])
        raise PlanError(f"The describer's {node.get_type_name()} cannot run at int16.")

    layer(_sources(result)[0])
    return network


def _sources(node: Node) -> list[Node]:
    return [value.get_node() for value in node.input_values()]
