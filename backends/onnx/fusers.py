"""The neighbours as further nodes of an ONNX graph, and ONNX Runtime's two causal operators."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

import numpy as np

from conformance import Unsupported
from conformance.model.conv import NORM_EPSILON
from conformance.model.operations import FORWARD

from ..base.calls import Call
from ..base.fusers import Fuser

_PLAIN = {"relu": "Relu", "hardswish": "HardSwish", "tanh": "Tanh", "sigmoid": "Sigmoid"}
_STATISTICS = ["weight", "shift", "mean", "variance"]


class OnnxFuser(Fuser):
    """The weights are constants, so that an optimiser may fold them."""

    def variants(self) -> list[str]:
        """Names the ops that are left after the optimiser, on weights of ones."""
        conv = self.conv
        with contextlib.suppress(Exception):
            ones = {role: np.ones(conv.shape(role), conv.dtype) for role in conv.operands}
            ones["bias"] = ones["bias"] if self.bias else None  # type: ignore[assignment]
            lines = [*self.model(), "return self.optimised_ops(model)"]
            source = "\n    ".join([f"def fused_step({self.operands}):", *lines])
            ops = self.adapter.fused(conv, source, self.seen)(*ones.values())
            return [f"optimised to {' + '.join(ops)}"]
        return [""]

    def body(self, operation: str) -> list[str]:
        return [*self.model(), "return self.run(conv, model, given)"]

    def model(self) -> list[str]:
        conv = self.conv
        self._nodes: list[Call] = []
        self._constants = {"w": "w", "b": "b"} if self.bias else {"w": "w"}
        self._last = "x"
        if conv.separate_padding:
            pads = [pair[end] for end in (0, 1) for pair in self.amounts()]
            self._add("Pad", pads=f"np.array({pads}, np.int64)")
        node = self.adapter.call(conv.bare)
        self._add(node.args[0], "w", *["b"] * self.bias, attributes=node.kwargs)
        if conv.batch_norm:
            rows = {name: f"norm[{n}]" for n, name in enumerate(_STATISTICS)}
            self._add("BatchNormalization", attributes={"epsilon": NORM_EPSILON}, **rows)
        if conv.residual == "before":
            self._add("Add", "r")
        if conv.activation:
            self._activate(conv.activation, conv.activation_parameters)
        if conv.residual == "after":
            self._add("Add", "r")
        constants = ", ".join(f"{name!r}: {value}" for name, value in self._constants.items())
        return [
            f"nodes = {self._nodes}",
            "given = {'x': x, 'r': r}" if conv.residual else "given = {'x': x}",
            f"model = self.graph(nodes, given, {{{constants}}}, [{self._last!r}])",
        ]

    def _activate(self, name: str, parameters: tuple[float, ...]) -> None:
        if name in _PLAIN:
            self._add(_PLAIN[name])
        elif name == "silu":
            argument = self._last
            self._add("Sigmoid")
            self._add("Mul", argument)
        elif name == "leaky_relu":
            self._add("LeakyRelu", attributes={"alpha": parameters[0]})
        elif name.startswith("gelu"):
            self._add("Gelu", attributes={"approximate": "none" if name == "gelu" else "tanh"})
        else:
            low, high = (f"np.array({limit}, x.dtype)" for limit in parameters or (0, 6))
            self._add("Clip", low=low, high=high)

    def _add(self, op: str, *names: str, attributes: Any = None, **constants: str) -> None:
        self._constants.update(constants)
        inputs, self._last = [self._last, *names, *constants], f"y{len(self._nodes)}"
        node = Call("onnx.helper.make_node", op, inputs, [self._last], **attributes or {})
        self._nodes.append(node)


class CausalOnnxFuser(Fuser):
    """Packed sequences go to VarlenCausalConvWithState, and all else to CausalConvWithState."""

    writes_all = True

    def node(self) -> Call:
        conv, bias = self.conv, "b" if self.bias else ""
        if conv.activation not in (None, "silu") or (conv.sequences and conv.batch != 1):
            raise Unsupported("these operators have only silu, and pack sequences in one sample")
        attributes = {"activation": conv.activation or "none", "dilation": conv.dilation[0]}
        op, inputs = "VarlenCausalConvWithState", ["x", "w", "ends", bias, "s"]
        if not conv.sequences:
            op, inputs = "CausalConvWithState", ["x", "w", bias, "s" if conv.state else ""]
            attributes["channels_last"] = int(conv.layout == "channels_last")
        return Call(
            "onnx.helper.make_node", op, inputs, ["y", "f"], domain="com.microsoft", **attributes
        )

    def body(self, operation: str) -> list[str]:
        assert operation == FORWARD.name
        conv, given, y, f = self.conv, {"x": "x", "s": "s" if self.conv.state else ""}, "y", "f"
        if conv.sequences:
            ends = [0, *itertools.accumulate(conv.sequences)]
            zeros = f"np.zeros({conv.shape('state')}, x.dtype)"
            given.update(x="x[0].T.copy()", s=given["s"] or zeros, ends=f"np.int32({ends})")
            y = "y.T[None]"
        feeds = ", ".join(f"{name!r}: {value}" for name, value in given.items() if value)
        constants = "{'w': w, 'b': b}" if self.bias else "{'w': w}"
        return [
            f"given = {{{feeds}}}",
            f"model = self.graph([{self.node()}], given, {constants}, ['y', 'f'])",
            "y, f = self.run(conv, model, given)",
            f"return [{y}, {f}]" if conv.final_state else f"return [{y}]",
        ]
