"""Chooses the few cases that between them cover the most ingredients, and pairs of them."""

import heapq
import itertools
from collections.abc import Sequence

from conformance.spec.case import Case
from conformance.spec.features import FEATURES, labels_of

MOST = 150
# An ingredient that no chosen case has is worth this many new pairs.
_SINGLE = 20
# A case of this many multiplications takes about twice as long as a tiny one.
_DOUBLE_COST = 20_000_000


def quick(cases: Sequence[Case]) -> list[Case]:
    """Greedy: each next case is the one that adds the most for its cost. The order is kept."""
    if len(cases) <= MOST:
        return list(cases)
    covered: set[tuple[str, ...]] = set()
    words = [sorted(set(_ingredients(case))) for case in cases]

    def offered(n: int) -> set[tuple[str, ...]]:
        return {*zip(words[n]), *itertools.combinations(words[n], 2)} - covered

    def ranked(n: int) -> tuple[float, int]:
        gain = sum(_SINGLE if len(new) == 1 else 1 for new in offered(n))
        return -gain / (1 + cases[n].multiplications * cases[n].repeat / _DOUBLE_COST), n

    # Gains only shrink, so a case that is still first after a recount is the best.
    heap, chosen = sorted(map(ranked, range(len(cases)))), list[int]()
    while len(chosen) < MOST:
        fresh = ranked(heapq.heappop(heap)[1])
        if fresh <= heap[0]:
            chosen.append(fresh[1])
            covered |= offered(fresh[1])
        else:
            heapq.heappush(heap, fresh)
    return [cases[n] for n in sorted(chosen)]


def _ingredients(case: Case) -> list[str]:
    labels = [label for label, holds in labels_of(case).items() if holds]
    if case.expect == "rejected" or case.empty or not case.conv.batch:
        # Nothing is computed, so the rest of it covers nothing.
        return [repr((case.empty, *labels))]
    kinds = (feature for feature in FEATURES.values() if feature.tries or feature.kind)
    return [f"{feature.name} {feature.kind_of(case)}" for feature in kinds] + labels
