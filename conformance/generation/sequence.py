"""The one ordered sequence of cases for a subject.

Each next case is made for a target that is still open. Of several that meet it, the one is taken
that adds the most traits, pairs and triples for its cost. One round through the targets is the
default run, and two are the full one.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence

from conformance.config.offer import Offer
from conformance.generation import targets
from conformance.generation.choices import CHOICES
from conformance.generation.cost import cost
from conformance.generation.coverage import Coverage
from conformance.generation.search import drawn_seeds
from conformance.generation.solver import Region, regions_of
from conformance.generation.stable_random import StableRandom
from conformance.generation.targets import Target
from conformance.spec.case import Case

# The length of `--quick`, and the least of a default run, unless the scope holds fewer cases.
QUICK = 150
# Of the quick cases, so many are bundled ones, for what is never made, such as invalid requests.
BUNDLED_IN_QUICK = 8
# How many cases are tried for each place, when a user is waiting.
EFFORT = 4
# One turn in so many has a case with the check `reuse` in place of one for a pair.
_REUSED_EVERY = 4
# After so many places in a row that bring no new case, the scope is taken to hold no more.
_MISSES = 40


class Generator:
    def __init__(self, offer: Offer, seed: int = 0, effort: int = EFFORT) -> None:
        """Raises GaveUp."""
        self._offer, self._rng, self._effort = offer, StableRandom(seed), effort
        self._regions = regions_of(offer.generated)
        self._coverage = Coverage(offer.gradients)
        self._ids: set[str] = set()
        self._made: list[Case] = []

    def rounds(self, bundled: Sequence[Case] = ()) -> Iterator[Iterator[Case]]:
        """Each is to be taken to its end before the next. `bundled` are the other cases of a
        default run, which count as met once the quick cases are made."""
        self._ids |= {case.id for case in bundled}
        for number in itertools.count() if self._regions else ():
            before = len(self._made)
            yield self._round(number, bundled)
            if len(self._made) == before:
                return

    def _round(self, number: int, bundled: Sequence[Case]) -> Iterator[Case]:
        start, misses = len(self._made), 0
        for regions in self._aims(number, start):
            case = self._best(regions)
            misses = 0 if case else misses + 1
            if misses > _MISSES:
                return
            if case:
                self._ids.add(case.id)
                self._made.append(case)
                self._coverage.add(case)
                yield case
            if case and len(self._made) == QUICK - BUNDLED_IN_QUICK:
                for other in bundled:
                    self._coverage.add(other)

    def _aims(self, number: int, start: int) -> Iterator[list[Region]]:
        """For each place of a round, the parts of the scope in which its case is to lie."""
        # Where the scope names a value, the quick search is not to have the last word.
        for _, condition in self._offer.named_values():
            if not any(map(condition.holds, self._made[start:])):
                yield regions_of(self._offer.generated & condition)
        values, sizes = (
            targets.value_targets(),
            targets.size_targets(self._offer.generated, bool(self._offer.scope)),
        )
        single, real = [*values, *self._rng.shuffled(list(sizes))], targets.layer_targets()
        if self._offer.splits:
            # Each part is an ordinary convolution, so the seams are what is left to go wrong.
            single, real = self._rng.shuffled(list(targets.split_targets())), real[: QUICK // 6]
        # An empty request is too often refused to be put to every kernel by default.
        for target in targets.empty_targets() * (3 if number else 0):
            yield self._narrowed(target, may_be_empty=True)
        unmet = (one for one in single if not self._is_met(one, start))
        pairs = iter(lambda: self._coverage.open_pair(self._rng), ())
        layers, singles, in_pairs = map(self._possible, (real, unmet, pairs))
        reused = self._narrowed(targets.REUSED) or self._regions
        for number in itertools.count():
            turn = [*itertools.islice(layers, 1), *itertools.islice(singles, 1)]
            if not turn and len(self._made) - start >= QUICK:
                return
            yield from turn
            yield next(in_pairs, self._regions) if number % _REUSED_EVERY else reused

    def _is_met(self, target: Target, start: int) -> bool:
        whole = (case for case in self._made[start:] if self._coverage.is_whole(case))
        return any(all(entry.test(case) for entry in target) for case in whole)

    def _possible(self, wanted: Iterable[Target]) -> Iterator[list[Region]]:
        return filter(None, map(self._narrowed, wanted))

    def _narrowed(self, target: Target, may_be_empty: bool = False) -> list[Region]:
        return [part for one in self._regions if (part := one.narrowed(target, may_be_empty))]

    def _best(self, regions: Sequence[Region]) -> Case | None:
        """Climbs from a random case, by drawing a few of its keys anew each time."""
        if not regions:
            return None
        best, most, rng = None, -1.0, self._rng
        region, seeds = rng.choice(regions), drawn_seeds(rng)
        for _ in range(self._effort):
            redrawn = {rng.choice(CHOICES).name: rng.bits() for _ in range(6)}
            tried = seeds | redrawn if best else drawn_seeds(rng)
            case = self._usable(region.case(tried))
            if case and (value := self._coverage.value(case)) > most:
                best, most, seeds = case, value, tried
        return best or self._usable(region.least)

    def _usable(self, case: Case | None) -> Case | None:
        case = case and self._offer.adapted(case)
        return case if case and self._offer.is_made(case) and case.id not in self._ids else None


def best_first(cases: Sequence[Case], coverage: Coverage, count: int) -> list[Case]:
    """Picks so many cases, each time taking the one that adds the most for its cost."""
    traits = {case: coverage.traits(case) for case in cases}

    def ranked(place: int) -> tuple[float, int]:
        return -coverage.gain(traits[cases[place]]) / cost(cases[place]), place

    # Gains only shrink, so a case that is still first after a recount is the best.
    heap, picked = sorted(map(ranked, range(len(cases)))), list[Case]()
    while heap and len(picked) < count:
        fresh = ranked(heapq.heappop(heap)[1])
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
        else:
            picked.append(cases[fresh[1]])
            coverage.add(picked[-1])
    return picked
