"""Outer products on the wire: their vectors go to the kernel's side, and summaries come back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

from conformance.model.activations import activation
from conformance.model.adapter import Array
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier, stored_type
from conformance.model.outer import Outer

# An argument of up to this many elements is built whole.
SMALL = 1 << 20


def packed(outers: Sequence[Outer | None]) -> tuple[list[Array | None], list[int]]:
    """Their arrays, and the rank of each."""
    arrays = [array for outer in outers if outer for array in (*outer.vectors, outer.offset)]
    return arrays, [len(outer.vectors) if outer else 0 for outer in outers]


def unpacked(arrays: Sequence[Any], ranks: Sequence[int], dtype: str) -> list[Outer | None]:
    rest = iter(arrays)
    return [
        Outer([next(rest) for _ in range(rank)], dtype, next(rest)) if rank else None
        for rank in ranks
    ]


def activated(output: Outer | None, conv: Conv) -> Outer | None:
    if not (output and conv.activation):
        return output
    return replace(output, activation=activation(conv.activation, conv.activation_parameters))


def summary(expected: Outer | None, actual: Array | None, bound: float) -> list[Any] | None:
    """A result's shape, its dtype and, if those are right, its mismatch."""
    if expected is None or actual is None:
        return None
    name, wanted = actual.dtype.name, expected.dtype
    if name not in (wanted, carrier(wanted), stored_type(wanted)):
        return [actual.shape, name, None]
    stored = actual.view(stored_type(name)) if name == wanted else actual
    mismatch = expected.mismatch(stored, bound) if actual.shape == expected.shape else None
    return [actual.shape, carrier(wanted), mismatch]
