"""Finds the kernel and the bias among the weights of a user's layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from conformance.model.adapter import WrongSignature


def weight_named(
    shapes: Mapping[str, Sequence[int]], role: str, shape: Sequence[int]
) -> str | None:
    """The one weight of this shape. Only the bias may be missing."""
    names = [name for name, found in shapes.items() if tuple(found) == tuple(shape)]
    if len(names) > 1:
        text = f"the layer's {role} is ambiguous, as these have the shape {list(shape)}"
        raise WrongSignature(f"{text}: {', '.join(names)}")
    if not names and role != "bias":
        listed = ", ".join(f"{name} {list(found)}" for name, found in shapes.items()) or "none"
        raise WrongSignature(f"the layer has no {role} of the shape {list(shape)}; it has {listed}")
    return names[0] if names else None


def one_if_equal(value: object) -> object:
    """Many layers take one number for all axes, and not all take a tuple."""
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value
