"""An ONNX graph as a list of torch calls."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor

from ocr_rt.engines.torch_operators import FIRST_PLAIN_INPUT, OPERATORS
from ocr_rt.errors import PlanError

_Call = tuple[ir.Node, list[ir.Value | None], ir.Value, dict[str, Any]]  # operator, inputs, output, more attributes


class TorchGraph:
    def __init__(self, graph: ir.Graph, name: str, device: str) -> None:
        if unknown := sorted({node.op_type for node in graph} - set(OPERATORS)):
            raise PlanError(f"The torch back end lacks the {name}'s {', '.join(unknown)}. Choose another --backend.")
        self._device, self._constants = device, dict[object, Any]({None: None})
        self._inputs, self._outputs = ([value.name for value in ports] for ports in (graph.inputs, graph.outputs))
        self._steps: list[tuple[Callable[..., Tensor], list[object], object]] = []
        for node, inputs, output, more in _fused(graph):
            attributes = {key: attribute.value for key, attribute in node.attributes.items()}
            function = partial(OPERATORS[node.op_type], **attributes, **more)
            keys = [self._key(node, index, value) for index, value in enumerate(inputs)]
            if all(key in self._constants for key in keys):
                self._constants[output.name] = function(*(self._constants[key] for key in keys))
            else:
                self._steps.append((function, keys, output.name))
        self._last_use = {key: number for number, (_, keys, _) in enumerate(self._steps) for key in keys}
        self._constants = {key: value for key, value in self._constants.items() if key in self._last_use}
        self._last_use |= dict.fromkeys(self._outputs, len(self._steps))

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for number, (function, keys, output) in enumerate(self._steps):
            values[output] = function(*(values[key] for key in keys))
            for key in keys:
                if self._last_use[key] == number:
                    values.pop(key, None)
        return [values[name] for name in self._outputs]

    def _key(self, node: ir.Node, index: int, value: ir.Value | None) -> object:
        """What the value is stored under. A constant is stored on its first use, in the form that the node takes."""
        if value is None or value.const_value is None:
            return value and value.name
        array = value.const_value.numpy()
        if index >= FIRST_PLAIN_INPUT.get(node.op_type, index + 1) or (node.op_type, array.ndim) == ("Gather", 0):
            self._constants[value.name, "plain"] = array.tolist()
            return value.name, "plain"
        layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
        self._constants[value.name] = torch.tensor(array, device=self._device).contiguous(memory_format=layout)
        return value.name


def _fused(graph: ir.Graph) -> Iterator[_Call]:
    """In order. A convolution takes in the ReLU that follows it, and a residual that is added on the way."""
    calls = {node: (node, list(node.inputs), node.outputs[0], dict[str, Any]()) for node in graph}
    for relu in (node for node in graph if node.op_type == "Relu"):
        add = _sole_source(relu.inputs[0], "Add")
        for source, residual in (add.inputs, add.inputs[::-1]) if add else [(relu.inputs[0], None)]:
            if (conv := _sole_source(source, "Conv")) and (residual is None or residual.shape == conv.outputs[0].shape):
                calls[relu] = conv, [*[*conv.inputs, None][:3], residual], relu.outputs[0], {"relu": True}
                for absorbed in filter(None, (conv, add)):
                    del calls[absorbed]
                break
    return iter(calls.values())


def _sole_source(value: ir.Value | None, operator: str) -> ir.Node | None:
    """The node that makes `value`, if it is that operator and the value has one reader."""
    if value is None or len(value.uses()) > 1 or value.is_graph_output():
        return None
    return node if (node := value.producer()) and node.op_type == operator else None
