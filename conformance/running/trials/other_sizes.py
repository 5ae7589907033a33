"""The convolutions that one layer could compute before a case: other batches and input sizes."""

from collections.abc import Callable, Iterable
from typing import Any

from conformance.model.conv import Conv
from conformance.spec.case import Case
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve


def other_sizes(case: Case, is_allowed: Callable[[Case], bool]) -> list[Conv]:
    """A smaller and a larger batch, and a smaller and a larger input, as far as there are any.
    Only one thing differs in each, as a cache's key may have the other."""
    if case.separable or case.may_be_refused or not case.conv.batch:
        return []
    batch, sizes = case.conv.batch, case.conv.input
    # One more than the stride changes both the output's size and what is left over.
    steps = [stride + 1 for stride in case.conv.stride]
    shifted = [[n + way * step for n, step in zip(sizes, steps, strict=True)] for way in (-1, 1)]
    # The second of each is for scopes that ask for multiples.
    choices: list[list[dict[str, Any]]] = [
        [{"batch": max(batch - 1, 1)}, {"batch": max(batch // 2, 1)}],
        [{"batch": batch + 1}, {"batch": 2 * batch}],
        [{"input": shifted[0]}, {"input": [n // 2 for n in sizes]}],
        [{"input": shifted[1]}, {"input": [2 * n for n in sizes]}],
    ]
    found = (next(filter(is_allowed, _changed(case, changes)), None) for changes in choices)
    return [other.conv for other in found if other]


def _changed(case: Case, changes: list[dict[str, Any]]) -> Iterable[Case]:
    keys = case.inherited_keys() | {"checks": list(case.checks)}
    for change in changes:
        try:
            other = resolve(keys | change)
        except Problem:
            continue
        if other.conv != case.conv and not (other.may_be_refused or other.separable):
            yield other
