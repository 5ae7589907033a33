"""The operations that an executor can perform. Each is the adapter's method of the same name."""

from __future__ import annotations

from typing import NamedTuple

from conformance.model.conv import Conv
from conformance.model.roles import DIFFERENTIABLE, GRADIENTS, OPERANDS, TANGENTS, stacks


class Operation(NamedTuple):
    """The roles of the arrays that go in and come back. One with no result gives a shape."""

    name: str
    arguments: tuple[str, ...]
    results: tuple[str, ...]

    def on(self, conv: Conv) -> Operation:
        """With the further arrays of the convolution's neighbours, which come last."""
        if not conv.neighbours:
            return OPERATIONS[self.name]
        _, arguments, results = OPERATIONS[self.name]
        arguments += conv.operands[3:]
        if self.name == "backward":
            arguments += ("final_cotangent",) * conv.final_state
            results += tuple(f"{r} gradient" for r in conv.operands[3:] if r in DIFFERENTIABLE)
        elif results:
            results += ("final_state",) * conv.final_state
        return Operation(self.name, arguments, results)

    def keywords(self, conv: Conv) -> tuple[str, ...]:
        """The further arguments, which an adapter's method takes by keyword."""
        return self.on(conv).arguments[len(OPERATIONS[self.name].arguments) :]


# In the order of a trial: forward calls come first, so none is blamed for a gradient's damage.
_ROWS = (
    Operation("forward", OPERANDS, ("output",)),
    Operation("output_shape", OPERANDS, ()),
    Operation("step", OPERANDS, ("output",)),
    Operation("forward_mode", (*OPERANDS, *TANGENTS), ("output",)),
    Operation("backward", (*OPERANDS, "cotangent"), GRADIENTS),
    Operation("second_order", (*OPERANDS, "cotangent", *TANGENTS), ("input", "kernel", "output")),
    Operation(
        "per_sample",
        ("input stack", "kernel", "bias", "cotangent stack"),
        stacks("output", *GRADIENTS),
    ),
    Operation(
        "ensemble",
        ("input", *stacks("kernel", "bias", "cotangent")),
        stacks("output", *GRADIENTS),
    ),
    Operation("expected_gradients", GRADIENTS, GRADIENTS),
)
OPERATIONS = {row.name: row for row in _ROWS}
FORWARD, BACKWARD = OPERATIONS["forward"], OPERATIONS["backward"]
CUSTOM_RULE = OPERATIONS["expected_gradients"]
STEP = OPERATIONS["step"]
