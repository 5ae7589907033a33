"""Outer products on the wire: their vectors go to the kernel's side, and findings come back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

from conformance.model.conv import Conv
from conformance.model.dtypes import carrier, stored_type
from conformance.model.operations import Operation
from conformance.model.outer import Outer

if TYPE_CHECKING:
    from conformance.model.adapter import Array

# An argument of up to this many elements is built whole.
SMALL = 1 << 20


def packed(
    outers: Sequence[Outer | None], bounds: Sequence[float]
) -> tuple[list[Array | None], dict[str, Any]]:
    """`outers` are the arguments and then the expected results, each of which has a bound."""
    arrays = [array for outer in outers if outer for array in (*outer.vectors, outer.offset)]
    ranks = [len(outer.vectors) if outer else 0 for outer in outers]
    return arrays, {"ranks": ranks, "bounds": list(bounds)}


def unpacked(
    operation: Operation, conv: Conv, arrays: Sequence[Any], factors: dict[str, Any]
) -> tuple[list[Outer | None], list[Outer | None]]:
    rest = iter(arrays)
    outers = [
        Outer([next(rest) for _ in range(rank)], conv.dtype, next(rest)) if rank else None
        for rank in factors["ranks"]
    ]
    return outers[: len(operation.arguments)], outers[len(operation.arguments) :]


def findings(
    expected: Sequence[Outer | None], results: Sequence[Array | None], bounds: Sequence[float]
) -> list[dict[str, Any]]:
    """For each result: nothing, a `flaw` that makes it incomparable, or a Mismatch's fields."""
    return [_finding(e, r, bound) if e else {} for e, r, bound in zip(expected, results, bounds)]


def _finding(expected: Outer, actual: Array | None, bound: float) -> dict[str, Any]:
    if actual is None:
        return {"flaw": ["missing", "returned None"]}
    if actual.shape != expected.shape:
        shapes = f"{list(actual.shape)}, expected {list(expected.shape)}, channels first"
        return {"flaw": ["shape", f"has the shape {shapes}"]}
    name, wanted = actual.dtype.name, expected.dtype
    if name not in (wanted, carrier(wanted), stored_type(wanted)):
        return {"flaw": ["dtype", f"has the dtype {name}, expected {carrier(wanted)}"]}
    stored = actual.view(stored_type(name)) if name == wanted else actual
    mismatch = expected.mismatch(stored, bound)
    return mismatch._asdict() if mismatch else {}
