"""`grad_parameters`: for a layer that derives its kernel, the gradient of each parameter.

The truth is the oracle's gradient of the kernel and the bias, carried back to the parameters. The
backward pass gives them all in one array, where the kernel's gradient would stand.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.checks.base import TrialView
from conformance.checks.values import Result, ValueCheck
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import Diagnosis
from conformance.judging.records import CheckRecord
from conformance.model.conv import Conv
from conformance.model.layouts import Layouts
from conformance.model.operations import BACKWARD


@dataclass(frozen=True)
class ParameterComparison(Comparison):
    # By name and in their order, the shapes of the parameters.
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Why the expected values are not the derivative, if the derivation has a wrong backward pass.
    misled: str = ""

    @property
    def flaw(self) -> tuple[str, str] | None:
        return ("derivation", self.misled) if self.misled else super().flaw

    @property
    def layouts(self) -> Layouts:
        return Layouts.canonical_for(self.case.conv)

    def places(self) -> Iterator[tuple[str, slice]]:
        start = 0
        for name, shape in self.shapes.items():
            yield name, slice(start, start := start + math.prod(shape))

    def wrong_places(self) -> list[tuple[str, slice]]:
        return [(name, place) for name, place in self.places() if self.wrong[place].any()]

    def unseen(self) -> list[str]:
        """The parameters whose gradient is so near zero that zeros would pass."""
        small = np.abs(self.expected) <= self.bound
        return [name for name, place in self.places() if small[place].all()]

    def record(self) -> CheckRecord:
        record = super().record()
        if self.passed or self.flaw or self.actual is None:
            return record
        name, place = self.wrong_places()[0]
        wrong, first = self.wrong[place], int(self.wrong[place].argmax())
        at = ",".join(map(str, np.unravel_index(first, self.shapes[name] or 1)))
        got, expected = (float(a[place].flat[first]) for a in (self.actual, self.expected))
        record.detail = (
            f"{name}: {wrong.sum()} of {wrong.size} elements; "
            f"at [{at}] got {got:.9g}, expected {expected:.9g}"
        )
        record.picture = None
        return record


class Parameters(ValueCheck):
    name = "grad_parameters"
    operation = BACKWARD
    position = 3
    # It takes the place of `grad_kernel` and `grad_bias`, so no case lists it.
    implicit = True
    replaces = ("grad_kernel", "grad_bias")
    needs = ()
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return "kernel" in wrt

    def results(self, conv: Conv) -> list[Result]:
        return [Result(self.name, BACKWARD.results.index("kernel gradient"))]

    def explain(
        self, trial: TrialView, conv: Conv, comparisons: list[Comparison]
    ) -> tuple[Diagnosis | None, Comparison]:
        failed = next(comparison for comparison in comparisons if not comparison.passed)
        if failed.flaw or failed.actual is None or not isinstance(failed, ParameterComparison):
            return None, failed
        words = []
        for name, place in failed.wrong_places():
            actual, expected = failed.actual[place].astype(np.float64), failed.expected[place]
            factor = np.vdot(actual, expected) / (np.vdot(expected, expected) or 1)
            bound = np.asarray(failed.bound)[place] * max(abs(factor), 1)
            if not actual.any():
                words.append(f"{name} gets no gradient")
            elif actual.size > 1 and (np.abs(actual - factor * expected) <= bound).all():
                words.append(f"the gradient of {name} is {factor:.3g} times the right one")
            else:
                words.append(f"the gradient of {name} is wrong")
        return Diagnosis("parameter", "; ".join(words)), failed


PARAMETERS = Parameters()
CHECKS = [PARAMETERS]
