"""Finds the earlier cases without which a failure does not show."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from conformance.spec.case import Case

# Whether the failure shows in a fresh executor that has first run these cases.
Recurs = Callable[[Sequence[Case]], bool]

_KEPT = 1000
# A search replays the history a few times, so it looks back over this much work.
_SECONDS = 60
_SHORT = 30


class EarlierCases:
    """The cases that one executor has run."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Case, float]] = deque(maxlen=_KEPT)

    def add(self, case: Case | None, seconds: float) -> None:
        """None is a case that cannot be replayed, so that nothing before it counts."""
        if case is None:
            self._entries.clear()
        else:
            self._entries.append((case, seconds))

    def before_the_last(self) -> list[Case]:
        cases, total = [], 0.0
        for case, seconds in list(self._entries)[-2::-1]:
            if total > _SECONDS:
                break
            cases.append(case)
            total += seconds
        return cases[::-1]


def preceded(case: Case, earlier: Sequence[Case]) -> Case:
    """The case with these, and their own predecessors, under its `after`."""
    calls = [call for one in earlier for call in (*one.after, replace(one, after=()))]
    return replace(case, after=(*calls, *case.after))


def needed(case: Case, earlier: list[Case], recurs: Recurs, thorough: bool = True) -> list[Case]:
    """The fewest of the earlier cases that were found to bring the failure back; or none."""
    found = _candidate(case, earlier, recurs, thorough) if earlier else []
    # A fault that shows at random would otherwise be blamed on whatever ran before it.
    return found if found and not recurs([]) and recurs(found) else []


def _candidate(case: Case, earlier: list[Case], recurs: Recurs, thorough: bool) -> list[Case]:
    keys = case.inherited_keys()

    def shared(other: Case) -> int:
        return sum(keys.get(key) == value for key, value in other.inherited_keys().items())

    for suspect in dict.fromkeys([earlier[-1], max(earlier, key=shared)]):
        if recurs([suspect]):
            return [suspect]
    if len(earlier) == 1 or not (thorough or len(earlier) <= _SHORT) or not recurs(earlier):
        return []
    return _halved(earlier, recurs) if thorough else earlier


def _halved(earlier: list[Case], recurs: Recurs) -> list[Case]:
    while len(earlier) > 1:
        middle = len(earlier) // 2
        half = next(filter(recurs, [earlier[middle:], earlier[:middle]]), None)
        if not half:
            break
        earlier = half
    return earlier
