"""ONNX Runtime: with all its optimisations. It has no gradients, so this is forward only."""

from __future__ import annotations

import tempfile
from typing import Any, ClassVar, Sequence

import numpy as np
import onnx
import onnxruntime

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.dtypes import is_carried
from conformance.model.geometry import without_negative_ends
from conformance.model.layouts import Layouts

from ..base import recipes
from ..base.calls import Call, Name, require_zero_padding
from ..base.framework import FrameworkAdapter
from ..base.fusers import Fuser
from .fusers import OnnxFuser

_AUTO_PAD = {"valid": "VALID", "same": "SAME_UPPER", "same_lower": "SAME_LOWER"}


class OnnxRuntimeAdapter(FrameworkAdapter):
    """Option: `provider` (default CPUExecutionProvider)."""

    title = "ONNX"
    option_names = ("provider",)
    opset = 22
    # Those of its operators that are not ONNX's own.
    domains: list[str] = []
    namespace = {"onnx": onnx}
    fuser: ClassVar[type[Fuser]] = OnnxFuser
    refusals = (
        r"NOT_IMPLEMENTED : (Could not find an implementation for \w+)",
        r"(This session contains graph nodes that are assigned to the default CPU EP)",
        r"(Dilation not supported for AutoPadType::SAME_UPPER or AutoPadType::SAME_LOWER)",
    )

    @property
    def provider(self) -> str:
        return str(self.options.get("provider", "CPUExecutionProvider"))

    def found_device(self) -> str:
        offered = onnxruntime.get_available_providers()
        if self.provider not in offered:
            raise Unsupported(
                f"ONNX Runtime has no {self.provider} here, only {', '.join(offered)}"
            )
        one = np.ones((1, 1, 1), np.float32)
        node = onnx.helper.make_node("Conv", ["x", "w"], ["y"])
        first = self.session(self.graph([node], {"x": one}, {"w": one}, ["y"])).get_providers()[0]
        if first != self.provider:
            raise Unsupported(f"{self.provider} was asked for, but ONNX Runtime took {first}")
        return str(first[: -len("ExecutionProvider")].lower())

    def preamble(self, conv: Conv) -> list[str]:
        return ["import onnx, onnxruntime"]

    def versions(self) -> dict[str, str]:
        return {"onnxruntime": onnxruntime.__version__, "onnx": onnx.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native")

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "ONNX's Conv")
        if conv.layout == "channels_last":
            raise Unsupported("ONNX convolves channels first only")
        attributes: dict[str, Any] = {
            "strides": list(conv.stride),
            "dilations": list(conv.dilation),
            "group": conv.groups,
        }
        named = _auto_pad(conv)
        conv = conv if named else without_negative_ends(conv)
        if named:
            attributes["auto_pad"] = named
        elif min(map(min, conv.padding)) < 0:
            raise Unsupported("ONNX's pads cannot be negative")
        else:
            attributes["pads"] = [amounts[end] for end in (0, 1) for amounts in conv.padding]
        if any(conv.output_padding):
            attributes["output_padding"] = list(conv.output_padding)
        op = "ConvTranspose" if conv.transposed else "Conv"
        return Call("onnx.helper.make_node", op, Name("names"), ["y"], **attributes)

    def node(self, conv: Conv, names: list[str]) -> Any:
        return self.call(conv).run(onnx=onnx, names=names)

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {"node": recipes.function("node(names)", f"return {self.call(conv.bare)}")}

    def model(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Any:
        weights = {"w": w} if b is None else {"w": w, "b": b}
        return self.graph([self.node(conv, ["x", *weights])], {"x": x}, weights, ["y"])

    def graph(
        self, nodes: list[Any], given: dict[str, Any], weights: dict[str, Any], results: list[str]
    ) -> Any:
        """The weights are initializers, as in an exported model, so that they are prepacked."""
        helper = onnx.helper
        types = {name: helper.np_dtype_to_tensor_dtype(a.dtype) for name, a in given.items()}
        graph = helper.make_graph(
            nodes,
            "conv",
            [helper.make_tensor_value_info(n, types[n], a.shape) for n, a in given.items()],
            [helper.make_tensor_value_info(name, types["x"], None) for name in results],
            [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
        )
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", self.opset)]
        )
        model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in self.domains)
        return model

    def optimised_ops(self, model: Any) -> list[str]:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        with tempfile.TemporaryDirectory() as folder:
            options.optimized_model_filepath = f"{folder}/model.onnx"
            onnxruntime.InferenceSession(model.SerializeToString(), options, [self.provider])
            return [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]

    def session(self, model: Any) -> Any:
        options = onnxruntime.SessionOptions()
        if self.provider != "CPUExecutionProvider":
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return onnxruntime.InferenceSession(model.SerializeToString(), options, [self.provider])

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.run(conv, self.model(conv, x, w, b), {"x": x})[0]

    def run(self, conv: Conv, model: Any, given: dict[str, Any]) -> Any:
        loaded = self.session(model)
        if is_carried(conv.dtype):
            raise Unsupported(f"InferenceSession.run takes no {conv.dtype} arrays")
        return loaded.run(None, given)

    def convert(self, conv: Conv, array: Array) -> Any:
        # Importing onnx has given NumPy the name bfloat16.
        return array.astype(conv.dtype, copy=False)

    def array(self, conv: Conv, tensor: Any) -> Array:
        return np.asarray(tensor)

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[int] | None:
        inferred = onnx.shape_inference.infer_shapes(self.model(conv, x, w, b))
        sizes = inferred.graph.output[0].type.tensor_type.shape.dim
        return [size.dim_value if size.HasField("dim_value") else -1 for size in sizes] or None


def _auto_pad(conv: Conv) -> str | None:
    """Where a transposed stride exceeds the kernel, ONNX splits the extra positions between the
    two ends, and `same` has them all at the end. Such a case is written with output padding."""
    for before, after in conv.padding if conv.transposed else ():
        half = (before + after) // 2
        if before != (before + after - half if conv.padding_name == "same_lower" else half):
            return None
    return _AUTO_PAD.get(str(conv.padding_name))
