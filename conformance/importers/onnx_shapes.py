"""Shape inference that sees through the arithmetic on sizes that exporters leave in a model."""

import math
from typing import Any

import numpy as np

# PyTorch builds the amounts of a Pad from such nodes, and ONNX's own inference stops at them.
_FOLDED = {"Constant", "ConstantOfShape", "Concat", "Reshape", "Slice", "Transpose", "Cast"}
_FOLDED |= {"Gather", "Squeeze", "Unsqueeze", "Identity", "Add", "Sub", "Mul", "Div", "Neg", "Mod"}
_FOLDED |= {"Ceil", "Floor", "Max", "Min"}
# Larger tensors are weights, not sizes.
_SMALL = 64
_ROUNDS = 200


def with_shapes(model: Any) -> Any:
    import onnx

    for _ in range(_ROUNDS):
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        if not _fold(model):
            break
    return model


def _fold(model: Any) -> bool:
    """Turn each node whose small value is known into an initializer. False if there is none."""
    from onnx import numpy_helper

    graph, kept = model.graph, []
    shapes = {value.name: _shape(value) for value in (*graph.input, *graph.value_info)}
    values = {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if math.prod(tensor.dims) <= _SMALL and not tensor.external_data
    }
    for node in graph.node:
        value = _value(model, node, values, shapes)
        if value is None:
            kept.append(node)
        else:
            values[node.output[0]] = value
            graph.initializer.append(numpy_helper.from_array(value, node.output[0]))
    folded = len(kept) < len(graph.node)
    del graph.node[:]
    graph.node.extend(kept)
    return folded


def _shape(value: Any) -> list[int] | None:
    kind = value.type.tensor_type
    known = kind.HasField("shape") and all(size.HasField("dim_value") for size in kind.shape.dim)
    return [size.dim_value for size in kind.shape.dim] if known else None


def _value(model: Any, node: Any, values: dict[str, Any], shapes: dict[str, Any]) -> Any:
    from onnx.reference import ReferenceEvaluator

    if node.domain or len(node.output) != 1 or any(a.t.external_data for a in node.attribute):
        return None
    if node.op_type == "Shape" and not node.attribute and node.input and shapes.get(node.input[0]):
        return np.array(shapes[node.input[0]], np.int64)
    given = {name: values.get(name) for name in node.input if name}
    if node.op_type not in _FOLDED or any(value is None for value in given.values()):
        return None
    try:
        sizes = values[node.input[0]].tolist() if node.op_type == "ConstantOfShape" else []
        if math.prod(sizes) > _SMALL:
            return None
        opsets = {opset.domain: opset.version for opset in model.opset_import}
        value = np.asarray(ReferenceEvaluator(node, opsets).run(None, given)[0])  # type: ignore[index,unused-ignore]
    except Exception:
        # The node stays, and what depends on it is reported as having no known shape.
        return None
    return value if value.size <= _SMALL else None
