"""Makes cases that meet a condition, and tells when there is none.

The quick search of search.py serves wherever it finds a case. Where it finds none, exact.py either
proves that there is none, or gives the sizes of one, and the search goes on from those.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from conformance.errors import GaveUp
from conformance.generation.choices import CHOICES
from conformance.generation.cost import BUDGET, work
from conformance.generation.search import Query, Seeds, drawn_seeds, search
from conformance.generation.sizes import Room
from conformance.generation.stable_random import StableRandom
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, Entry

# A target is dropped if it takes more than so many times the budget, or what the scope itself takes.
_LEEWAY = 8
_LEAST_SEEDS = drawn_seeds(StableRandom(0))


@dataclass(frozen=True)
class Region:
    """A query that some case meets."""

    query: Query
    # About the cheapest such case, which shows how much of the budget the query itself takes.
    least: Case

    def case(self, seeds: Seeds) -> Case | None:
        """One within the budget, or within a small multiple of the least."""
        needed = work(self.least)
        for share in 1, 1 / 16, 1 / 256:
            case = search(self.query, seeds, Room.above(self.least, BUDGET * share))
            if not case or work(case) <= max(2 * BUDGET, 2 * needed):
                return case
        return None

    def narrowed(self, entries: Sequence[Entry], may_be_empty: bool = False) -> "Region | None":
        """The part in which further entries hold too, if the quick search finds one that is not
        far more costly."""
        empty = may_be_empty or self.query.may_be_empty
        part = _searched(Query([*self.query.entries, *entries], self.query.pinned, empty))
        return (
            part if part and work(part.least) <= _LEEWAY * max(BUDGET, work(self.least)) else None
        )


def regions_of(condition: Condition) -> list[Region]:
    """One for each alternative that some case meets. Raises GaveUp."""
    return [region for entries in condition.alternatives if (region := _region(_Entries(entries)))]


def conflict(condition: Condition) -> str:
    """The fewest entries of each alternative that no case meets. Empty if the condition has a case.
    Raises GaveUp."""
    if any(_region(_Entries(entries)) for entries in condition.alternatives):
        return ""
    found = (_suspects(entries) for entries in condition.alternatives)
    return "; nor ".join(dict.fromkeys(" with ".join(f"{{{e}}}" for e in one) for one in found))


class _Entries(tuple[Entry, ...]):
    """Entries that can be the key of a cache."""

    def __hash__(self) -> int:
        return hash(tuple(map(str, self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and list(map(str, self)) == list(map(str, other))


@functools.lru_cache(maxsize=256)
def _region(entries: _Entries) -> Region | None:
    if region := _searched(Query(entries)):
        return region
    # Z3 takes a moment to import, and few scopes need it.
    from conformance.generation.exact import exact_sizes

    # A few entries are far quicker to refute than all of them.
    if exact_sizes(Query(_suspects(entries), may_be_empty=True)) is None:
        return None
    for query in Query(entries), Query(entries, may_be_empty=True):
        if (sizes := exact_sizes(query)) is not None:
            return _around(query, sizes)
    return None


def _around(query: Query, sizes: dict[str, object]) -> Region:
    """Pins as few of the sizes as the search needs. Raises GaveUp."""
    pinned = dict(sizes)
    if not (region := _searched(replace(query, pinned=pinned))):
        raise GaveUp
    for name in reversed([choice.name for choice in CHOICES if choice.name in pinned]):
        fewer = {key: value for key, value in pinned.items() if key != name}
        if name != "rank" and (wider := _searched(replace(query, pinned=fewer))):
            pinned, region = fewer, wider
    return region


def _searched(query: Query) -> Region | None:
    least = search(query, _LEAST_SEEDS, Room(0, {}))
    return Region(query, least) if least else None


def _suspects(entries: Sequence[Entry]) -> list[Entry]:
    """The fewest entries for which the quick search still finds no case."""
    kept = list(entries)
    for entry in entries:
        others = [other for other in kept if other is not entry]
        if not _searched(Query(others, may_be_empty=True)):
            kept = others
    return kept
