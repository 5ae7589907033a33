"""Chooses the few cases that between them cover the most features, alone and in pairs."""

import functools
import heapq

from conformance.generation.coverage import Coverage
from conformance.spec.case import Case

MOST = 150
# The tag of the cases that are made for --quick alone.
QUICK = "made-for-quick"
# A case of this many multiplications takes about twice as long as a tiny one.
_DOUBLE_COST = 20_000_000


@functools.lru_cache(maxsize=1)
def quick(cases: tuple[Case, ...]) -> list[Case]:
    """Those that were made for it. Each next one is that which adds the most for its cost. The
    order is kept."""
    if len(cases) <= MOST:
        return list(cases)
    coverage = Coverage(MOST, {name for case in cases for name in case.checks})
    traits = list(map(coverage.traits, cases))
    chosen = [n for n, case in enumerate(cases) if QUICK in case.origin.tags][:MOST]
    for n in chosen:
        coverage.add(traits[n])

    def ranked(n: int) -> tuple[float, int]:
        cost = 1 + cases[n].multiplications * cases[n].repeat / _DOUBLE_COST
        return -coverage.gain(traits[n]) / cost, n

    # Gains only shrink, so a case that is still first after a recount is the best.
    heap = sorted(map(ranked, set(range(len(cases))) - set(chosen)))
    while len(chosen) < MOST:
        fresh = ranked(heapq.heappop(heap)[1])
        if fresh <= heap[0]:
            chosen.append(fresh[1])
            coverage.add(traits[fresh[1]])
        else:
            heapq.heappush(heap, fresh)
    return [cases[n] for n in sorted(chosen)]
