"""Draws the data that a case's checks need, and gets the truth of each from the oracle."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.checks import gradients
from conformance.checks.base import Check
from conformance.checks.fused_truth import fused_truth
from conformance.checks.output import OUTPUT
from conformance.checks.registry import DEFAULT_CHECKS, REGISTRY, applicable
from conformance.judging.tolerance import (
    PLAIN,
    Arithmetic,
    longest_quiet_sum,
    most_terms,
    tolerance,
)
from conformance.model.computation import Computation
from conformance.model.dtypes import roundoff
from conformance.oracle import adjoint, differences, neighbours
from conformance.oracle.definition import Array
from conformance.oracle.draws import (
    RANDOM_KINDS,
    Draw,
    generator,
    integer_draws,
    planned_draws,
    small_integers,
)
from conformance.oracle.truth import Gradients, Truth

_DIFFERENCES_BUDGET = 150_000
_REDRAWS = 4


@dataclass(frozen=True)
class Solution:
    method: str
    truths: list[Truth]


def solve_checks(
    case: Computation, names: Collection[str], full: bool = False, declared: Arithmetic = PLAIN
) -> Solution:
    """With `full`, take per-element differences whatever they cost."""
    if case.expect == "rejected":
        return Solution("none", [Truth(next(integer_draws(case)), {}, {})])
    checks = [REGISTRY[name] for name in applicable({*names, *DEFAULT_CHECKS}, case.conv.wrt)]
    roles = [role for check in checks for role in check.drawn]
    cheap = full or differences.cost(case.conv) <= _DIFFERENCES_BUDGET
    method = differences if cheap else adjoint

    def truth(draw: Draw) -> Truth:
        if case.conv.neighbours:
            return fused_truth(case, draw, method, declared)
        return _truth(case, checks, draw, method)

    truths = [truth(draw) for draw in planned_draws(case, roles)]
    for attempt in range(1, _REDRAWS + 1):
        if not truths[0].draw.dy.size or not _zeros_would_pass(case, truths):
            break
        drawn = integer_draws(replace(case, cotangent="random"), roles, attempt)
        truths += [truth(draw) for draw in drawn]
    if (quiet_sum := longest_quiet_sum(case, declared)) and "integers" in case.data:
        drawn = integer_draws(case, roles, _REDRAWS + 1, quiet_sum)
        truths += [truth(draw) for draw in drawn]
    if neighbours.activation_of(case.conv).reach and "integers" in case.data:
        truths.append(truth(replace(next(integer_draws(case, roles, _REDRAWS + 2)), tails=True)))
    if case.conv.neighbours:
        first, rng = truths[0], generator(case, "confirmation")
        for operand in case.conv.wrt:
            neighbours.confirm(case.conv, first.draw, operand, first.values[f"grad_{operand}"], rng)
    elif not cheap and case.conv.wrt:
        _confirm(case, truths[0])
    return Solution("differences" if cheap else "adjoint", truths)


def solve_derived(
    case: Computation,
    operands: Mapping[str, Array],
    sizes: Mapping[str, float],
    declared: Arithmetic,
) -> Solution:
    """With the kernel and the bias that a layer has derived, in place of drawn ones."""
    checks = [REGISTRY[name] for name in applicable(DEFAULT_CHECKS, case.conv.wrt)]
    cheap = differences.cost(case.conv) <= _DIFFERENCES_BUDGET
    method = differences if cheap else adjoint
    truths = []
    for drawn in {
        draw.kind: draw for draw in planned_draws(case) if draw.kind in case.data
    }.values():
        kind = "real" if drawn.kind in RANDOM_KINDS else drawn.kind
        draw = replace(drawn.having(operands), kind=kind, derived=sizes)
        if case.conv.neighbours:
            truths.append(fused_truth(case, draw, method, declared))
        else:
            truths.append(_truth(case, checks, draw, method))
    if not (cheap or case.conv.neighbours) and case.conv.wrt:
        _confirm(case, truths[0])
    return Solution("differences" if cheap else "adjoint", truths)


def _truth(case: Computation, checks: list[Check], draw: Draw, method: Gradients) -> Truth:
    values = {k: v for check in checks for k, v in check.truth(case.conv, draw, method).items()}
    random = draw.kind in RANDOM_KINDS and draw.cotangent != "literal"
    terms = max(most_terms(case, draw, role) for role in case.term_counts)
    if random and draw.kind == "integers" and 9 * terms * roundoff(case.conv.arithmetic) <= 1:
        return Truth(draw, values, {})
    # The sums only scale a bound, so single precision is enough where nothing can overflow.
    absolute = draw.absolute(np.float32 if random else np.float64)
    if draw.sparse:
        # Its bounds are those of dense data, so that a zero does not demand an exact zero back.
        for array in absolute.arrays.values():
            array += array == 0
    sums = {k: v for check in checks for k, v in check.truth(case.conv, absolute, adjoint).items()}
    return Truth(draw, values, sums)


def _zeros_would_pass(case: Computation, truths: list[Truth]) -> bool:
    """Whether some result is so near zero on every draw that the draws are no evidence for it."""
    roles = {OUTPUT.name: "output"} | {check.name: check.operand for check in gradients.CHECKS}
    return any(
        all((np.abs(t.values[name]) <= tolerance(case, t, name, role)).all() for t in truths)
        for name, role in roles.items()
        if name in truths[0].values
    )


def _confirm(case: Computation, truth: Truth) -> None:
    conv, draw = case.conv, truth.draw
    rng = generator(case, "confirmation")
    b = np.zeros(conv.out_channels)
    dense = draw.kind == "integers" and not draw.thinned and draw.cotangent == "random"
    # Further checks take other gradients from the adjoint than those that this truth holds.
    usual = all(name in DEFAULT_CHECKS for name in truth.values)
    if dense and usual and "broadcast" not in conv.memory.values():
        proposed = [truth.values.get(check.name) for check in gradients.CHECKS[:3]]
        adjoint.confirm(conv, [draw.x, draw.w, b], draw.dy, proposed, rng)
        return
    x, w, dy = (small_integers(rng, array.shape) for array in (draw.x, draw.w, draw.dy))
    fresh = adjoint.grad_input(conv, w, dy), adjoint.grad_kernel(conv, x, dy)
    adjoint.confirm(conv, [x, w, b], dy, [*fresh, adjoint.grad_bias(conv, dy)], rng)
