"""Roles: the part that an array plays, which gives its shape and its axes.

A role is a base, such as `input`, `output` or `cotangent`, and then any of these words:

    tangent    a direction in which that operand is moved
    gradient   the gradient by that operand
    stack      several such arrays along a new first axis
"""

from __future__ import annotations

from conformance.model.conv import Conv

OPERANDS = ("input", "kernel", "bias")
TANGENTS = ("input tangent", "kernel tangent", "bias tangent")
GRADIENTS = ("input gradient", "kernel gradient", "bias gradient")
DIFFERENTIABLE = (*OPERANDS, "residual", "state")
_SYMBOLS = {
    "input": "x",
    "kernel": "w",
    "bias": "b",
    "output": "y",
    "cotangent": "dy",
    "residual": "r",
    # A batch norm's weight, bias, mean and variance, as four rows.
    "norm": "norm",
    "state": "s",
    "final_state": "f",
    "final_cotangent": "df",
}


def base(role: str) -> str:
    return role.partition(" ")[0]


def is_stack(role: str) -> bool:
    return role.endswith(" stack")


def stacks(*roles: str) -> tuple[str, ...]:
    return tuple(f"{role} stack" for role in roles)


def is_wanted(role: str, conv: Conv) -> bool:
    """Tangents and gradients exist only for the operands in `conv.wrt`."""
    derivative = "tangent" in role.split() or "gradient" in role.split()
    return not derivative or base(role) in conv.wrt


def symbol(role: str) -> str:
    """The name of a variable for it: `x`, its tangent `vx`, its gradient `dx`, its stack `xs`."""
    words = role.split()
    prefix = "v" if "tangent" in words else "d" if "gradient" in words else ""
    return prefix + _SYMBOLS[words[0]] + ("s" if is_stack(role) else "")
