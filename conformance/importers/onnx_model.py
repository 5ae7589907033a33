"""Reads the convolutions of an ONNX model. Weights in external files are never opened."""

from collections.abc import Iterator
from typing import Any

from conformance.errors import InputError
from conformance.importers.found import Found, Unrepresentable
from conformance.importers.onnx_shapes import with_shapes
from conformance.model.dtypes import DTYPES
from conformance.model.geometry import span

_PADDINGS = {"VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
Tensors = dict[str, tuple[int, list[int | None]]]


def read(content: bytes, name: str) -> Iterator[Found]:
    try:
        import onnx
        import onnx.inliner
        from google.protobuf.message import DecodeError
    except ImportError:
        raise InputError("reading an ONNX model needs: pip install onnx") from None
    try:
        model = onnx.load_model_from_string(content)
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        # An open batch size would leave every later shape unknown.
        weights = {tensor.name for tensor in model.graph.initializer}
        opened = False
        for value in model.graph.input:
            for size in value.type.tensor_type.shape.dim[: value.name not in weights]:
                if size.dim_value <= 0:
                    size.dim_value, opened = 1, True
        model = with_shapes(model)
    except (
        DecodeError,
        ValueError,
        RuntimeError,
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
    ) as error:
        raise InputError(f"{name} is not a readable ONNX model: {error}") from None
    note = "with the open batch size taken as 1" * opened
    for node, tensors in _nodes(model.graph, {}):
        if "Conv" in str(node.op_type):
            where = f"node {node.name or ''.join(map(str, node.output[:1]))}"
            try:
                attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
                yield Found(where, _keys(node, attributes, tensors), note=note)
            except Unrepresentable as reason:
                yield Found(where, problem=str(reason))
            except (ValueError, TypeError, AttributeError, IndexError, ZeroDivisionError):
                yield Found(where, problem="its attributes do not follow the ONNX specification")


def _nodes(graph: Any, outer: Tensors) -> Iterator[tuple[Any, Tensors]]:
    tensors = dict(outer)
    for value in (*graph.input, *graph.value_info, *graph.output):
        kind = value.type.tensor_type
        sizes = [size.dim_value if size.HasField("dim_value") else None for size in kind.shape.dim]
        tensors[value.name] = kind.elem_type, sizes
    tensors |= {tensor.name: (tensor.data_type, list(tensor.dims)) for tensor in graph.initializer}
    for node in graph.node:
        yield node, tensors
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from _nodes(inner, tensors)


def _keys(node: Any, attributes: dict[str, Any], tensors: Tensors) -> dict[str, Any]:
    if node.op_type not in ("Conv", "ConvTranspose") or node.domain not in ("", "ai.onnx"):
        raise Unrepresentable(f"{node.op_type} is not a plain floating-point convolution")
    (element, x), (_, w) = (tensors.get(name, (0, [])) for name in node.input[:2])
    if not x or not w or None in x or None in w:
        raise Unrepresentable(
            "the sizes of its input or weights are not fixed in the model, or come from an op "
            "whose shape cannot be inferred"
        )
    rank, transposed = len(x) - 2, node.op_type == "ConvTranspose"
    pads = attributes.get("pads", [0] * 2 * rank)
    automatic = _PADDINGS.get(attributes.get("auto_pad", b"").decode())
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "input_shape": x,
        "kernel_shape": w,
        "groups": attributes.get("group", 1),
        "stride": attributes.get("strides", [1] * rank),
        "dilation": attributes.get("dilations", [1] * rank),
        "output_padding": attributes.get("output_padding", [0] * rank),
        "padding": automatic or [list(pair) for pair in zip(pads[:rank], pads[rank:], strict=True)],
        "bias": len(node.input) > 2 and bool(node.input[2]),
        "dtype": _dtype(element),
    }
    if transposed and "output_shape" in attributes:
        keys["padding"] = _cropping(keys, attributes["output_shape"][-rank:], automatic == "same")
    elif transposed and automatic in ("same", "same_lower") and any(keys["output_padding"]):
        wanted = [size * stride for size, stride in zip(x[2:], keys["stride"], strict=True)]
        keys["padding"] = _cropping(keys, wanted, automatic == "same")
    return keys


def _dtype(element: int) -> str:
    from onnx import helper

    known = element in helper.get_all_tensor_dtypes()
    name = str(helper.tensor_dtype_to_np_dtype(element)) if known else str(element)
    if name not in DTYPES:
        raise Unrepresentable(f"its element type ({name}) is not one that cases have")
    return name


def _cropping(keys: dict[str, Any], wanted: list[int], upper: bool) -> list[list[int]]:
    """The padding that ConvTranspose derives from `output_shape`."""
    padding = []
    for axis, size in enumerate(wanted):
        reach = span(keys["kernel_shape"][axis + 2], keys["dilation"][axis])
        whole = (keys["input_shape"][axis + 2] - 1) * keys["stride"][axis] + reach
        total = whole + keys["output_padding"][axis] - size
        before = (max(total, 0) + (not upper)) // 2
        padding.append([before, total - before])
    return padding
