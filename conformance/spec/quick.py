"""Chooses the few cases that between them cover the most features, alone and together."""

import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.oracle.definition import Array
from conformance.spec.case import Case
from conformance.spec.features import FEATURES, Feature

MOST = 150
# What it is worth to be the first case with one kind, with two together, and with three.
_WORTH = {1: 10_000_000, 2: 10, 3: 1}
# A case of this many multiplications takes about twice as long as a tiny one.
_DOUBLE_COST = 20_000_000
_CORE = {"output", "grad_input", "grad_kernel"}
# The features that say what a case asks for.
_ASKING = ("wrt", "checks")
# Those by which libraries choose a kernel. Each one in a set multiplies its worth.
_CHOOSING, _FACTOR = ("rank", "op", "kernel", "stride", "groups", "layout", "dtype"), 5


@functools.lru_cache(maxsize=1)
def quick(cases: tuple[Case, ...]) -> list[Case]:
    """Greedy: each next case is the one that adds the most for its cost. The order is kept."""
    if len(cases) <= MOST:
        return list(cases)
    kinds, features = _kinds(cases)
    common = [n for n, feature in enumerate(features) if feature and not feature.rare]
    asking = [n for n, feature in enumerate(features) if not feature or feature.name in _ASKING]
    choosing = [features.index(FEATURES[name]) for name in _CHOOSING]
    # Each set of columns has a block of places, one for each combination of their kinds.
    # The last column is all zeros, and pads the smaller sets.
    columns, nothing = range(kinds.shape[1] - 1), kinds.shape[1] - 1
    sets = [*zip(columns), *itertools.combinations(columns, 2), *itertools.combinations(common, 3)]
    members = np.array([[*one, nothing, nothing][:3] for one in sets])
    sizes = (kinds.max(axis=0) + 1)[members]
    steps = np.cumprod(sizes, axis=1) // sizes
    starts = np.cumsum(sizes.prod(axis=1)) - sizes.prod(axis=1)
    worth = np.array([_WORTH[len(one)] for one in sets])
    worth *= _FACTOR ** np.isin(members, choosing).sum(axis=1)
    covered = np.zeros(sizes.prod(axis=1).sum(), bool)

    # A case that leaves a result unchecked covers only what goes with its way of doing so.
    partial = [not set(case.checks) >= _CORE or case.may_be_refused for case in cases]
    with_asking = np.isin(members, asking).any(axis=1)

    def counted(n: int) -> Any:
        return with_asking if partial[n] else slice(None)

    def places(n: int) -> Array:
        found: Array = (starts + (kinds[n][members] * steps).sum(axis=1))[counted(n)]
        return found

    def ranked(n: int) -> tuple[float, int]:
        cost = 1 + cases[n].multiplications * cases[n].repeat / _DOUBLE_COST
        return -worth[counted(n)][~covered[places(n)]].sum() / cost, n

    # Gains only shrink, so a case that is still first after a recount is the best.
    heap, chosen = sorted(map(ranked, range(len(cases)))), list[int]()
    while len(chosen) < MOST:
        fresh = ranked(heapq.heappop(heap)[1])
        if fresh <= heap[0]:
            chosen.append(fresh[1])
            covered[places(fresh[1])] = True
        else:
            heapq.heappush(heap, fresh)
    return [cases[n] for n in sorted(chosen)]


def _kinds(cases: Sequence[Case]) -> tuple[Array, list[Feature | None]]:
    """A number for each case's kind in each column, and the feature of each column. Those without
    a feature tell apart the cases in which nothing is computed."""
    readers: list[tuple[Feature, Any]] = [
        (f, f.kind_of) for f in FEATURES.values() if f.tries or f.kind
    ]
    readers += [(f, f.detail) for f in FEATURES.values() if f.detail]
    numbers: dict[int, dict[object, int]] = defaultdict(dict)
    rows = []
    for case in cases:
        conv = case.conv
        idle = case.expect == "rejected" or case.empty or not conv.batch
        # Where nothing is computed, only the sort of request counts, with one thing at a time.
        sort = case.expect, case.empty, conv.transposed
        bias = case.bias and case.bias_size != conv.out_channels
        steps = min(*conv.stride, 2), idle and FEATURES["negative_axes"].of(case) > 0
        things = conv.groups > 1, steps, min(*conv.dilation, 2), bias
        row = [None if idle else read(case) for _, read in readers]
        row += [*(idle and (sort, thing) for thing in things), None]
        rows.append([numbers[n].setdefault(kind, len(numbers[n])) for n, kind in enumerate(row)])
    return np.array(rows), [*(feature for feature, _ in readers), *[None] * len(things)]
