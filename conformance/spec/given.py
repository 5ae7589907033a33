"""Holds the values that a case dictates against the oracle, when the case is loaded."""

import math

import numpy as np

from conformance.checks.registry import REGISTRY
from conformance.checks.solving import solve_checks
from conformance.checks.values import ValueCheck
from conformance.judging.tolerance import tolerance
from conformance.model.dtypes import largest
from conformance.model.layouts import Layouts
from conformance.model.roles import base
from conformance.oracle import magnitudes
from conformance.oracle.definition import Array
from conformance.oracle.draws import RANDOM_KINDS, canonical, fixed_values
from conformance.spec.case import Case
from conformance.spec.problems import Contradiction, Problem

# The arrays from which a result with the shape of each role is computed.
_DEPENDS_ON = {
    "output": ("input", "kernel", "bias"),
    "input": ("kernel", "cotangent"),
    "kernel": ("input", "cotangent"),
    "bias": ("cotangent",),
}
_RANDOM_PEAK = 3.0


def check_given_values(case: Case) -> None:
    if case.magnitude:
        _check_magnitude(case)
    dictated = case.cotangent != "random" or any(kind not in RANDOM_KINDS for kind in case.data)
    if dictated and case.expect != "rejected":
        _check_range(case)
        _check_broadcast(case)
    for check in case.checks:
        if check in case.literals and isinstance(REGISTRY[check], ValueCheck):
            _check_report(case, check)


def reported_role(case: Case, name: str) -> str:
    """The role whose shape the values under `expect` have for this check."""
    check = REGISTRY[name]
    assert isinstance(check, ValueCheck)
    return base(check.operation.on(case.conv).results[check.results(case.conv)[0].place])


def _peak(case: Case, kind: str, role: str) -> float:
    kind = case.cotangent if role == "cotangent" else kind
    if kind == "ramp":
        return math.prod(case.shape(role)) - 1
    if kind == "literal" and role in case.literals:
        return float(np.abs(case.literals[role]).max(initial=0))
    return 1 if kind == "ones" else _RANDOM_PEAK


def _check_range(case: Case) -> None:
    dtype, roles = case.conv.arithmetic, ("input", "kernel", "bias", "cotangent")
    peak = max(_peak(case, kind, role) for kind in case.data for role in roles)
    if peak > largest(dtype):
        raise Problem(f"the data reaches {peak:g}, which overflows {dtype}", "data")
    # The oracle's own sums must stay finite.
    if peak * peak * case.longest_sum() > largest("float64"):
        raise Problem(f"the data reaches {peak:g}, whose products overflow float64", "data")


def _check_magnitude(case: Case) -> None:
    least, greatest = magnitudes.limits(case)
    if not magnitudes.within(case.magnitude or {}, least, greatest):
        raise Contradiction(
            f"magnitude={case.magnitude}: in this {case.conv.arithmetic} case each exponent, and "
            f"the sum of any two, must lie between {least} and {greatest}",
            "magnitude",
        )


def _check_broadcast(case: Case) -> None:
    for role, view in case.conv.memory.items():
        for kind in case.data if view == "broadcast" else ():
            values = fixed_values(case, kind, role)
            if values is not None and (values != values[:1]).any():
                text = f"memory makes {role} a broadcast, but its data varies along the first axis"
                raise Contradiction(text, "memory")


def _check_report(case: Case, check: str) -> None:
    roles = _DEPENDS_ON[reported_role(case, check)]
    # An activation's derivative depends on all that the output does.
    for role in (*roles, *_DEPENDS_ON["output"]) if case.conv.activation else roles:
        needed = role != "bias" or case.bias
        if needed and any(fixed_values(case, kind, role) is None for kind in case.data):
            key = "cotangent" if role == "cotangent" else "data"
            text = f"expect gives {check}, which depends on the {role}, but {key} leaves it random"
            raise Problem(text, "expect")
    role, layouts = reported_role(case, check), Layouts.of(case.conv)
    reported = canonical(case, role, case.literals[check])
    for truth in solve_checks(case, case.checks).truths[: len(case.data)]:
        bound = tolerance(case, truth, check, role) + _printing_error(case.literals[check])
        wrong = layouts.arrange(role, np.abs(reported - truth.values[check]) > bound)
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            theirs, ours = (layouts.arrange(role, a)[at] for a in (reported, truth.values[check]))
            raise Problem(
                f"the report's numbers are wrong: {wrong.sum()} of the {wrong.size} values in "
                f"expect: {check} differ from the exact ones. At {list(at)} it has {theirs:.9g} "
                f"where the oracle has {ours:.9g}",
                "expect",
            )


def _printing_error(values: Array) -> float:
    """Half a unit in the last printed place, whether decimals or significant digits were fixed."""
    if (values == np.rint(values)).all():
        return 0.0
    decimals = next((n for n in range(17) if (np.round(values, n) == values).all()), 17)
    digits = max(len(np.format_float_scientific(abs(v)).split("e")[0]) - 1 for v in values[:1000])
    exponent = math.floor(math.log10(np.abs(values).max())) + 1
    return 0.5 * 10.0 ** max(-decimals, exponent - max(digits, 4))
