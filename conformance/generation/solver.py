"""Makes cases that meet a condition, and tells when there is none.

The quick search of search.py serves wherever it finds a case. Where it finds none, exact.py either
proves that there is none, or gives the sizes of one, and the search goes on from those.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from conformance.errors import GaveUp
from conformance.generation.choices import CHOICES
from conformance.generation.cost import BUDGET, work
from conformance.generation.search import Query, Seeds, drawn_seeds, for_each_axis, search
from conformance.generation.sizes import Room
from conformance.generation.stable_random import StableRandom
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, Entry, read_condition

# A target is dropped if it takes over so many times the budget, or what the scope itself takes.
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
    """One region for each alternative that is known to have a case. Raises GaveUp if no alternative
    is. Callers ask for each alternative of a user's scope apart, so none is dropped unsaid."""
    alternatives = list(map(_Entries, condition.alternatives))
    # Most alternatives that the search finds empty are: a like's and an interface's that conflict.
    share = 0.05 if any(_searched(Query(entries)) for entries in alternatives) else 1
    found, gave_up = [], False
    for entries in alternatives:
        try:
            found.append(_region(entries, share))
        except GaveUp:
            gave_up = True
    if gave_up and not any(found):
        raise GaveUp
    return [region for region in found if region]


def conflict(condition: Condition) -> str:
    """The fewest entries of each alternative that no case meets. Empty if the condition has a case.
    Raises GaveUp."""
    if any(_searched(Query(one)) for one in condition.alternatives) or regions_of(condition):
        return ""
    found = (_suspects(Query(entries, may_be_empty=True)) for entries in condition.alternatives)
    return "; nor ".join(
        dict.fromkeys(" with ".join(dict.fromkeys(f"{{{e}}}" for e in one)) for one in found)
    )


class _Entries(tuple[Entry, ...]):
    """Entries that can be the key of a cache."""

    def __hash__(self) -> int:
        return hash(tuple(map(str, self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and list(map(str, self)) == list(map(str, other))


@functools.lru_cache(maxsize=256)
def _region(entries: _Entries, share: float) -> Region | None:
    """`share` is that of the most effort."""
    if region := _searched(Query(entries)):
        return region
    if region := _axis_by_axis(Query(entries), share):
        return region
    loose = Query(entries, may_be_empty=True)
    if not (empty := _searched(loose) or _axis_by_axis(loose, share)):
        return _exact_region(Query(entries), share) or _exact_region(loose, share)
    # Most likely the entries ask for an empty case, which takes long to prove.
    with contextlib.suppress(GaveUp):
        return _exact_region(Query(entries), share=0.05) or empty
    return empty


def _axis_by_axis(query: Query, share: float) -> Region | None:
    """Where entries name a value for each axis, each axis is a far easier scope of its own."""
    listed = {entry.key: values for entry in query.entries if (values := for_each_axis(entry))}
    rank = query.fixed.get("rank", 1)
    common = [e for e in query.entries if e.key in ("op", "padding_mode", "padding_style")]
    for op in ("conv", "conv_transpose") if rank > 1 else ():
        axes = []
        for axis in range(rank):
            own = {key: [values[axis : axis + 1]] for key, values in listed.items()}
            (entries,) = read_condition(own | {"op": op, "separate_padding": False}).alternatives
            alone = replace(query, entries=[*common, *entries])
            with contextlib.suppress(GaveUp):
                if part := _searched(alone) or _exact_region(alone, share / 5):
                    axes.append(part.least.conv)
        if len(axes) == rank:
            keys = ("kernel", "stride", "dilation", "input", "padding", "output_padding")
            sizes: dict[str, Any] = {k: tuple(getattr(one, k)[0] for one in axes) for k in keys}
            if any(entry.key == "padding_style" for entry in common):
                sizes["padding"] = axes[0].padding_name or sizes["padding"]
            with contextlib.suppress(GaveUp):
                return _around(query, sizes | {"rank": rank, "op": op})
    return None


def _exact_region(query: Query, share: float) -> Region | None:
    # Z3 takes a moment to import, and few scopes need it.
    from conformance.generation.exact import exact_sizes

    # A few entries are far quicker to refute than all of them, and alternatives share them.
    if len(few := _suspects(query)) < len(query.entries):
        is_met = _is_met(_Entries(few), query.may_be_empty, share)
        if is_met is False:
            return None
        if is_met is None and share < 1:
            raise GaveUp
    sizes = exact_sizes(query, share)
    return None if sizes is None else _around(query, sizes)


@functools.lru_cache(maxsize=256)
def _is_met(entries: _Entries, may_be_empty: bool, share: float) -> bool | None:
    """None if that is not known."""
    from conformance.generation.exact import exact_sizes

    try:
        return exact_sizes(Query(entries, may_be_empty=may_be_empty), share) is not None
    except GaveUp:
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


def _suspects(query: Query) -> list[Entry]:
    """The fewest entries for which the quick search still finds no case."""
    kept = list(query.entries)
    for entry in query.entries:
        others = [other for other in kept if other is not entry]
        if not _searched(replace(query, entries=others)):
            kept = others
    return kept
