"""A plan's graph at a GPU's precision. TensorRT 11 has no FP16 flag: the types must be in the graph."""

import numpy as np

from ocr_rt.errors import PlanError, needs_extra

with needs_extra("gpu"):
    import onnx
    import onnx_ir as ir
    from google.protobuf.message import DecodeError

_FULL, _HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
# Squares and long sums overflow in half precision, and the floor under a norm rounds to zero.
_KEPT = {"LayerNormalization", "Pow", "ReduceL2", "ReduceMean", "ReduceSum", "Clip"}


def read_graph(data: bytes, name: str, precision: str) -> ir.Model:
    try:
        model = ir.from_proto(onnx.load_from_string(data))
    except DecodeError as error:
        raise PlanError(f"The plan's {name} is not an ONNX graph. Make the plan again.") from error
    if precision == "fp16":
        _halve(model.graph)
    return model


def _halve(graph: ir.Graph) -> None:
    """Inputs and outputs stay FP32."""
    converted: dict[tuple[ir.Value, ir.DataType], ir.Value] = {}

    def convert(value: ir.Value, dtype: ir.DataType, reader: ir.Node) -> ir.Value:
        if value.dtype == dtype:
            return value
        if (value, dtype) not in converted:
            name = f"{value.name}.{dtype.name}"
            if value.const_value is None:
                graph.insert_before(reader, cast := _cast(value, dtype, name))
                converted[value, dtype] = cast.outputs[0]
            else:
                tensor = ir.tensor(np.asarray(value.const_value.numpy(), dtype.numpy()), name=name)
                graph.register_initializer(converted.setdefault((value, dtype), ir.val(name, const_value=tensor)))
        return converted[value, dtype]

    for node in list(graph):
        dtype = _FULL if node.op_type in _KEPT else _HALF
        if node.op_type == "Cast":
            if node.attributes["to"].value == _FULL:
                node.attributes["to"], node.outputs[0].dtype = ir.AttrInt64("to", _HALF), _HALF
            continue
        for index, value in enumerate(node.inputs[:1] if node.op_type == "Resize" else node.inputs):  # scales are FP32
            if value is not None and value.dtype in (_FULL, _HALF):
                node.replace_input_with(index, convert(value, dtype, node))
        for value in node.outputs:
            if value.dtype == _FULL:
                value.dtype = dtype
    for index, value in enumerate(graph.outputs):
        if value.dtype == _HALF:
            name, value.name = str(value.name), f"{value.name}.half"
            graph.append(cast := _cast(value, _FULL, name))
            graph.outputs[index] = cast.outputs[0]
    for name in [name for name, value in graph.initializers.items() if not value.uses()]:
        del graph.initializers[name]


def _cast(value: ir.Value, dtype: ir.DataType, name: str) -> ir.Node:
    return ir.node("Cast", [value], {"to": int(dtype)}, outputs=[ir.val(name, dtype, value.shape)])
