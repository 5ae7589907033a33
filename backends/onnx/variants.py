"""ONNX models through onnxscript's optimiser, and ONNX Runtime's causal operators."""

from __future__ import annotations

from importlib import metadata
from typing import Any

import onnxruntime

from conformance import Conv
from conformance.model.layouts import Layouts

from ..base.calls import Call
from .adapter import OnnxRuntimeAdapter
from .fusers import CausalOnnxFuser


class OnnxScriptAdapter(OnnxRuntimeAdapter):
    """ONNX Runtime runs what the optimiser has made, with no optimisations of its own."""

    output_shape = None  # type: ignore[assignment]

    def versions(self) -> dict[str, str]:
        return {**super().versions(), "onnxscript": metadata.version("onnxscript")}

    def session(self, model: Any) -> Any:
        import onnxscript.optimizer

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        optimised = onnxscript.optimizer.optimize(model).SerializeToString()
        return onnxruntime.InferenceSession(optimised, options, [self.provider])

    def optimised_ops(self, model: Any) -> list[str]:
        import onnxscript.optimizer

        return [node.op_type for node in onnxscript.optimizer.optimize(model).graph.node]

    def remark(self, conv: Conv) -> str:
        return ", after onnxscript.optimizer.optimize"


class CausalOnnxAdapter(OnnxRuntimeAdapter):
    fuser = CausalOnnxFuser
    output_shape = None  # type: ignore[assignment]
    domains = ["com.microsoft"]

    def layouts(self, conv: Conv) -> Layouts:
        """The packed operator has one layout, to which the fuser brings the tensors."""
        return Layouts.canonical_for(conv) if conv.sequences else super().layouts(conv)

    def describe(self, conv: Conv) -> Any:
        found: Any = super().describe(conv)
        return found._replace(calls=[CausalOnnxFuser(self, conv, bias=True).node()], remark="")

    def calls(self, conv: Conv) -> list[Call]:
        return []

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {}
