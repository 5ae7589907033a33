"""The right answers for each of a case's draws."""

from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from conformance.adapter import Conv
from conformance.oracle import adjoint, differences
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import (
    RANDOM_KINDS,
    Draw,
    Truth,
    generator,
    integer_draws,
    longest_sum,
    planned_draws,
    small_integers,
)
from conformance.oracle.dtypes import roundoff
from conformance.oracle.tolerance import tolerance
from conformance.spec.case import GRADIENT_CHECKS, Case
from conformance.worker.methods import OPERANDS

_DIFFERENCES_BUDGET = 150_000
_REDRAWS = 4


@dataclass(frozen=True)
class Solution:
    method: str
    truths: list[Truth]


def solve(case: Case, full: bool = False) -> Solution:
    """With `full`, take per-element differences whatever they cost."""
    if case.expect == "rejected":
        return Solution("none", [Truth(next(integer_draws(case, 0)), {}, {})])
    cheap = full or differences.cost(case.conv) <= _DIFFERENCES_BUDGET
    method = differences if cheap else adjoint
    truths = [_truth(case, draw, method) for draw in planned_draws(case)]
    for attempt in range(1, _REDRAWS + 1):
        if not truths[0].draw.dy.size or not _zeros_would_pass(case, truths):
            break
        drawn = integer_draws(replace(case, cotangent="random"), attempt)
        truths += [_truth(case, draw, method) for draw in drawn]
    if not cheap and case.conv.wrt:
        _confirm(case, truths[0])
    return Solution("differences" if cheap else "adjoint", truths)


def results(case: Case, conv: Conv, draw: Draw, method: ModuleType = adjoint) -> dict[str, Array]:
    """Every array that the case's checks compare, for a geometry that need not be the case's."""
    x, w, b, dy, vx, vw, vb = draw.x, draw.w, draw.b, draw.dy, *draw.tangents
    values = {"output": forward(conv, x, w, b)}
    if "input" in conv.wrt:
        values["grad_input"] = method.grad_input(conv, w, dy)
    if "kernel" in conv.wrt:
        values["grad_kernel"] = method.grad_kernel(conv, x, dy)
    if "bias" in conv.wrt:
        values["grad_bias"] = method.grad_bias(conv, dy)
    if case.needs_tangents:
        vx = np.zeros_like(x) if vx is None else vx
        vw = np.zeros_like(w) if vw is None else vw
        values["forward_mode"] = forward(conv, vx, w, vb) + forward(conv, x, vw)
        if "second_order" in case.checks:
            # <dx,vx> + <dw,vw> + <db,vb> is the tangent's product with dy: two losses like ours.
            values["second_order.input"] = method.grad_input(conv, vw, dy)
            values["second_order.kernel"] = method.grad_kernel(conv, vx, dy)
            values["second_order.cotangent"] = values["forward_mode"]
    return values


def _truth(case: Case, draw: Draw, method: ModuleType) -> Truth:
    values = results(case, case.conv, draw, method)
    random = draw.kind in RANDOM_KINDS and draw.cotangent != "literal"
    if (
        random
        and draw.kind == "integers"
        and 9 * longest_sum(case) * roundoff(case.conv.dtype) <= 1
    ):
        return Truth(draw, values, {})
    # Magnitudes only scale a bound, so single precision is enough where nothing can overflow.
    dtype = np.float32 if random else np.float64
    x, w, b, dy, *tangents = (None if a is None else np.abs(a, dtype=dtype) for a in draw.arrays)
    assert x is not None and w is not None and dy is not None
    return Truth(
        draw,
        values,
        results(case, case.conv, replace(draw, x=x, w=w, b=b, dy=dy, tangents=tuple(tangents))),
    )


def _zeros_would_pass(case: Case, truths: list[Truth]) -> bool:
    """Whether some result is so near zero on every draw that the draws are no evidence for it."""
    return any(
        all((np.abs(t.values[name]) <= tolerance(case, t, name)).all() for t in truths)
        for name in ("output", *GRADIENT_CHECKS)
        if name in case.checks
    )


def _confirm(case: Case, truth: Truth) -> None:
    conv, draw, rng = case.conv, truth.draw, generator(case, 2)
    b = np.zeros(conv.out_channels)
    reusable = draw.kind == "integers" and not draw.thinned and draw.cotangent == "random"
    if reusable and not case.needs_tangents and "broadcast" not in conv.memory.values():
        proposed = [truth.values.get(f"grad_{role}") for role in OPERANDS]
        adjoint.confirm(conv, [draw.x, draw.w, b], draw.dy, proposed, rng)
        return
    x, w, dy = (small_integers(rng, array.shape) for array in (draw.x, draw.w, draw.dy))
    fresh = adjoint.grad_input(conv, w, dy), adjoint.grad_kernel(conv, x, dy)
    adjoint.confirm(conv, [x, w, b], dy, [*fresh, adjoint.grad_bias(conv, dy)], rng)
