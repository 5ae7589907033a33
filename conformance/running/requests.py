"""The requests that put one draw to an adapter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from conformance.adapter import Conv
from conformance.judging.compare import Comparison
from conformance.oracle.definition import Array
from conformance.oracle.draws import Truth
from conformance.oracle.dtypes import carrier, roundoff
from conformance.oracle.tolerance import Arithmetic, tolerance
from conformance.running.process import Header, Reply
from conformance.spec.case import GRADIENT_CHECKS
from conformance.worker.methods import ARGUMENTS, DRAW

RESULTS = {
    "forward": ("output",),
    "backward": GRADIENT_CHECKS,
    "forward_mode": ("forward_mode",),
    "second_order": ("second_order.input", "second_order.kernel", "second_order.cotangent"),
}


class Client(Protocol):
    about: Header

    @property
    def alive(self) -> bool: ...

    def call(self, method: str, conv: Conv, arrays: Sequence[Array | None] = ()) -> Reply: ...


def ask(client: Client, method: str, conv: Conv, truth: Truth) -> Reply:
    dtype, arrays = carrier(conv.dtype), dict(zip(DRAW, truth.draw.arrays, strict=True))
    given = [None if (a := arrays[r]) is None else a.astype(dtype) for r in ARGUMENTS[method]]
    return _counted(client.call(method, conv, given), len(RESULTS.get(method, ())))


def under_rule(client: Client, comparison: Comparison, declared: Arithmetic) -> Comparison | Reply:
    """The comparison with what `expected_gradients` makes of it, or the reply that prevents it."""
    case, truth, name = comparison.case, comparison.truth, comparison.name
    bounds = {
        other: np.broadcast_to(tolerance(case, truth, other, declared), value.shape)
        for other, value in truth.values.items()
    }
    ruled = []
    for arrays in truth.values, bounds:
        given = [arrays.get(check) for check in GRADIENT_CHECKS]
        reply = _counted(client.call("expected_gradients", case.conv, given), len(given))
        if reply.status != "ok":
            return replace(reply, status="broken") if reply.status == "raised" else reply
        array = reply.arrays[GRADIENT_CHECKS.index(name)]
        if array is None or array.shape != comparison.expected.shape:
            return Reply("broken", f"expected_gradients must keep the shape of {name}")
        ruled.append(array.astype(np.float64))
    expected, mixed = ruled
    # A rule mixes elements and so their errors; and applying it rounds once or twice more.
    rounding = 2 * roundoff(case.conv.dtype) * np.abs(expected)
    bound = np.maximum(comparison.bound, np.abs(mixed)) + rounding
    return replace(comparison, expected=expected, bound=bound)


def _counted(reply: Reply, count: int) -> Reply:
    if reply.status == "ok" and len(reply.arrays) != count:
        return Reply("broken", f"the worker's reply is malformed: {len(reply.arrays)} arrays")
    return reply


def differing(method: str, first: Reply, second: Reply) -> list[str]:
    def bits(array: Array | None) -> bytes | None:
        return None if array is None else array.tobytes()

    results = zip(RESULTS[method], first.arrays, second.arrays, strict=True)
    return [name for name, one, other in results if bits(one) != bits(other)]
