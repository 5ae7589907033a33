"""Which of the cases at hand a backend gets."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.spec.backend import Backend
from conformance.spec.case import Case
from conformance.spec.quick import quick as quick_choice


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    # How many lay outside the scope.
    outside: int


def select(backend: Backend, cases: Sequence[Case], quick: bool) -> Selection:
    inside = list(filter(backend.covers, cases))
    return Selection(quick_choice(inside) if quick else inside, len(cases) - len(inside))
