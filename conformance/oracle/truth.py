"""The right answers on one draw, and the two ways to get the gradients among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from conformance.model.conv import Conv
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw


class Gradients(Protocol):
    """The module `differences`, or the module `adjoint`."""

    def grad_input(self, conv: Conv, w: Array, dy: Array) -> Array: ...

    def grad_kernel(self, conv: Conv, x: Array, dy: Array) -> Array: ...

    def grad_bias(self, conv: Conv, dy: Array) -> Array: ...


def gradient(method: Gradients, conv: Conv, operand: str, x: Array, w: Array, dy: Array) -> Array:
    if operand == "input":
        return method.grad_input(conv, w, dy)
    if operand == "kernel":
        return method.grad_kernel(conv, x, dy)
    return method.grad_bias(conv, dy)


@dataclass(frozen=True)
class Truth:
    """A draw, each result on it by name, and each element's sum of absolute terms.

    `sums` is empty where the data alone shows that every sum is exact.
    """

    draw: Draw
    values: Mapping[str, Array]
    sums: Mapping[str, Array]
    # With neighbours: for each result whose terms are all multiples of one number, that number.
    steps: Mapping[str, float] = field(default_factory=dict)
