"""Writes the source of a step that has neighbours. The same text is run, and quoted in a script.

It sees the adapter's namespace, `self` and `conv`, and keeps to the rules in recipes.py. Only
numbers and the words of our own tables enter it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from conformance import Conv
from conformance.model.operations import BACKWARD, OPERATIONS
from conformance.model.roles import symbol

from .recipes import STEP_NAME, function


class Fuser:
    """Puts a framework's own ops round the adapter's convolution."""

    # For each activation, an expression of y. It is formatted with the parameters.
    activations: ClassVar[Mapping[str, str]] = {}
    # Whether it writes the steps of plain convolutions too.
    writes_all: ClassVar[bool] = False

    def __init__(self, adapter: Any, conv: Conv, bias: bool, variant: int = 0) -> None:
        self.adapter, self.conv, self.bias, self.variant = adapter, conv, bias, variant
        self.operands = ", ".join(map(symbol, conv.operands))

    @property
    def seen(self) -> Conv:
        """What the source knows as `conv`."""
        return self.conv.bare

    def variants(self) -> list[str]:
        """The names of its ways to compute the case."""
        return [""]

    def source(self, operation: str) -> str:
        arguments = ", ".join(map(symbol, OPERATIONS[operation].on(self.conv).arguments))
        lines = [f"return fused({self.operands})"]
        if operation == BACKWARD.name:
            moved = ", ".join(map(symbol, self.conv.wrt))
            cotangents = "dy, df" if self.conv.final_state else "dy"
            call = f"lambda {moved}: fused({self.operands})"
            lines = [f"return self.vjp({call}, [{moved}], [{cotangents}])"]
        return "\n".join(
            [*self.definition(operation), function(f"{STEP_NAME}({arguments})", *lines)]
        )

    def definition(self, operation: str) -> list[str]:
        """Statements that define `fused`, which takes the operands and gives a list of results."""
        return [function(f"fused({self.operands})", *self.body(operation))]

    def body(self, operation: str) -> list[str]:
        conv = self.conv
        lines = self.padded() if conv.separate_padding else []
        lines += self.convolved(operation)
        lines += ["y = y + r"] * (conv.residual == "before")
        lines += self.activated() if conv.activation else []
        lines += ["y = y + r"] * (conv.residual == "after")
        return [*lines, "return [y]"]

    def convolved(self, operation: str) -> list[str]:
        """With the batch norm."""
        return ["y = self.output(conv, x, w, b)", *(self.normed() if self.conv.batch_norm else [])]

    def padded(self) -> list[str]:
        raise NotImplementedError

    def normed(self) -> list[str]:
        """The rows of `norm` are the weight, the bias, the mean and the variance."""
        raise NotImplementedError

    def activated(self) -> list[str]:
        expression = self.activations[str(self.conv.activation)]
        return [f"y = {expression.format(*self.conv.activation_parameters)}"]

    def amounts(self) -> list[tuple[int, int]]:
        """The separate padding of each axis of x, in the adapter's layout."""
        spatial = self.conv.separate_padding or ()
        return list(self.adapter.layouts(self.conv).shape("input", [(0, 0), (0, 0), *spatial]))

    def padded_by(self, pad: str) -> list[str]:
        """For a pad function that cannot crop."""
        amounts = self.amounts()
        grown = [[max(amount, 0) for amount in pair] for pair in amounts]
        kept = ", ".join(f"{max(-a, 0) or ''}:{min(b, 0) or ''}" for a, b in amounts)
        return [f"x = x[{kept}]"] * (min(map(min, amounts)) < 0) + [f"x = {pad}(x, {grown})"]

    def norm_rows(self, reshape: str) -> str:
        """Names the rows of `norm`, shaped so that they broadcast over y."""
        shape = self.adapter.layouts(self.conv).shape("output", (1, -1, *[1] * self.conv.rank))
        return f"weight, shift, mean, variance = [{reshape}(norm[n], {shape}) for n in range(4)]"


class OwnFuser(Fuser):
    """A user's `convolve` computes the neighbours itself, and takes their tensors by keyword."""

    @property
    def seen(self) -> Conv:
        return self.conv

    def body(self, operation: str) -> list[str]:
        further = "".join(f", {role}={symbol(role)}" for role in self.conv.operands[3:])
        call = f"self.{'convolve' if further else 'output'}(conv, x, w, b{further})"
        return [f"return list({call})" if self.conv.final_state else f"return [{call}]"]
