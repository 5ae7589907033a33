"""`forward_mode`: the derivative of the output along tangents of the operands."""

from conformance.checks.values import ValueCheck
from conformance.model.conv import Conv
from conformance.model.operations import OPERATIONS
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients


def output_tangent(conv: Conv, draw: Draw) -> Array:
    """The output is linear in each operand, so this is the product rule."""
    vx, vw = draw.or_zeros("input tangent"), draw.or_zeros("kernel tangent")
    vb = draw.arrays.get("bias tangent")
    tangent: Array = forward(conv, vx, draw.w, vb) + forward(conv, draw.x, vw)
    return tangent


class ForwardMode(ValueCheck):
    name = "forward_mode"
    operation = OPERATIONS[name]
    position = 5
    label = "forward mode"

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        return {self.name: output_tangent(conv, draw)}


CHECKS = [ForwardMode()]
