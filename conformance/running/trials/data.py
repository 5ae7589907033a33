"""The two kinds of data. Each supplies a trial's operands, and compares what comes back."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance.checks import gradients
from conformance.checks.base import Request
from conformance.checks.registry import REGISTRY
from conformance.checks.solving import Solution
from conformance.judging.compare import Comparison
from conformance.judging.edges import SeparableComparison, Summary, crossed
from conformance.judging.overflow import with_overflow
from conformance.judging.tolerance import EXACT, Arithmetic, separable_tolerance, tolerance
from conformance.model.operations import CUSTOM_RULE
from conformance.model.outer import Mismatch
from conformance.model.replies import Reply
from conformance.model.roles import is_wanted
from conformance.oracle import magnitudes, separable
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Truth
from conformance.running.processes.executor import Executor, ExecutorInfo
from conformance.running.trials.answers import solve
from conformance.running.trials.requests import arguments, perform, scaled
from conformance.spec.case import Case
from conformance.worker.separable import packed, summary

# A program that speaks the plain protocol gets whole arrays, of up to this many elements.
_PIPED = 1 << 26


@dataclass(frozen=True)
class DenseData:
    """Whole arrays go to the kernel, and whole arrays come back."""

    case: Case
    declared: Arithmetic
    info: ExecutorInfo
    solver: Callable[[Case, Arithmetic], Solution]
    # Whether such a case can have an `after`, or stand in one.
    allows_after = True
    is_derived = False

    @property
    def checks(self) -> Sequence[str]:
        return self.case.checks

    @property
    def details(self) -> dict[str, Any]:
        """What the executor is told with every call on this data."""
        return {}

    @functools.cached_property
    def solution(self) -> Solution:
        """A custom rule need not be linear, and a number of bits says nothing of a range. So
        with either, the draws are not scaled."""
        solution, precision = self.solver(self.case, self.declared), self.declared.precision
        if isinstance(precision, int) or CUSTOM_RULE.name in self.info.operations:
            return solution
        limits = magnitudes.limits(self.case, precision, self.declared.fast_algorithms)
        chosen = magnitudes.chosen(self.case, [truth.draw for truth in solution.truths], *limits)
        pairs = zip(solution.truths, chosen, strict=True)
        truths = [replace(t, draw=replace(t.draw, exponents=exponents)) for t, exponents in pairs]
        return replace(solution, truths=truths)

    def obstacles(self) -> dict[str, str]:
        """The checks that this executor cannot make on this data, each with the reason."""
        return {}

    def send(self, executor: Executor, request: Request, **details: Any) -> Reply:
        """The results come scaled back, so that they compare with the truth of the plain draw."""
        operation, exponents = request.operation, request.draw.exponents
        reply = perform(executor, operation, request.conv, arguments(request), **details)
        if not (reply.ok and exponents):
            return reply
        powers = [-magnitudes.result_exponent(exponents, role) for role in operation.results]
        first, *copies = (list(map(scaled, one, powers)) for one in (reply.arrays, *reply.copies))
        return replace(reply, arrays=first, copies=copies)

    def compare(self, name: str, role: str, truth: Truth, actual: Any) -> Comparison:
        bound = tolerance(self.case, truth, name, role, self.declared)
        expected, bound = with_overflow(self.case.conv.arithmetic, truth, name, bound)
        return Comparison(self.case, name, role, truth, expected, actual, bound)

    def why_unjudged(self, comparisons: Sequence[Comparison]) -> str:
        if all(np.min(c.bound, initial=np.inf) == np.inf and c.expected.size for c in comparisons):
            return "every element overflows or not by the order of its sum"
        if self.declared.fast_algorithms and any(c.expected.any() for c in comparisons):  # noqa: SIM102
            if all((np.abs(c.expected) <= c.bound).all() for c in comparisons):
                return "with what is declared, the bound is so wide that zeros would pass"
        return ""

    def likely_cause(self) -> str | None:
        """A diagnosis for a call that gave no results."""
        return None


class SeparableData(DenseData):
    """Arrays are outer products, which are built and compared where the kernel runs."""

    allows_after = False

    @functools.cached_property
    def solution(self) -> Solution:
        return Solution("separable", [Truth(draw, {}, {}) for draw in separable.draws(self.case)])

    def obstacles(self) -> dict[str, str]:
        if not self.info.separable and self.case.elements > _PIPED:
            text = f"a command gets whole arrays, of up to {_PIPED:,} elements"
            return dict.fromkeys(REGISTRY, text)
        if CUSTOM_RULE.name in self.info.operations:
            text = "a custom rule needs whole arrays, so it cannot take separable data"
            return {check.name: text for check in gradients.CHECKS}
        if self.case.conv.activation:
            text = "behind an activation a gradient is not separable, so it needs a smaller case"
            return {check.name: text for check in gradients.CHECKS}
        return {}

    def send(self, executor: Executor, request: Request, **details: Any) -> Reply:
        operation, conv, draw = request.operation, request.conv, request.draw
        given: list[Any] = arguments(request)
        expected: list[Any] = [
            draw.arrays[role] if is_wanted(role, conv) else None for role in operation.results
        ]
        bounds = [self._bound(draw, role) for role in operation.results]
        if self.info.separable:
            vectors, ranks = packed([*given, *expected])
            factors = {"ranks": ranks, "bounds": bounds}
            reply = executor.call(operation.name, conv, vectors, separable=factors, **details)
            found = reply.facts.get("summaries", [])
        else:
            reply = perform(executor, operation, conv, [a and a.dense() for a in given], **details)
            found = list(map(summary, expected, reply.arrays, bounds))
        return replace(reply, arrays=[one and _summary(*one) for one in found])

    def compare(self, name: str, role: str, truth: Truth, actual: Any) -> Comparison:
        expected, bound = truth.draw.arrays[role], self._bound(truth.draw, role)
        return SeparableComparison(self.case, name, role, truth, expected, actual, bound)

    def why_unjudged(self, comparisons: Sequence[Any]) -> str:
        if any(c.bound > EXACT and c.expected.peak <= c.bound for c in comparisons):
            return f"its sums are too long to be exact in {self.case.conv.arithmetic}"
        return ""

    def likely_cause(self) -> str | None:
        return crossed(self.case) or None

    def _bound(self, draw: Draw, role: str) -> float:
        exact: Any = draw.arrays[role]
        return separable_tolerance(self.case, role, exact.peak, self.declared)


def _summary(shape: Sequence[int], dtype: str, mismatch: Sequence[Any] | None) -> Summary:
    return Summary(tuple(shape), np.dtype(dtype), Mismatch(*mismatch) if mismatch else None)


def data_for(
    case: Case,
    declared: Arithmetic,
    info: ExecutorInfo,
    solver: Callable[[Case, Arithmetic], Solution] = solve,
) -> DenseData:
    return (SeparableData if case.separable else DenseData)(case, declared, info, solver)
