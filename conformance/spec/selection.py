"""Which cases a backend gets."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from conformance.errors import InputError
from conformance.spec.backend import Backend
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, read_condition
from conformance.spec.fitting import as_fitted, conflict, fit
from conformance.spec.generator import SMALL, random_cases
from conformance.spec.loader import default_cases
from conformance.spec.quick import MOST
from conformance.spec.quick import quick as quick_choice

EVERYTHING = read_condition({})
# The tag of the cases that are made for --quick alone.
QUICK = "made-for-quick"
_QUICK_CANDIDATES = 500
_WINDOWED = read_condition({"kernel": {"any": {"min": 2}}})
# As many again are of the layers that networks use most.
_USUAL = read_condition(
    {"rank": 2, "dilation": 1, "kernel": [1, 3], "stride": [1, 2], "usual_layer": True}
)


@dataclass(frozen=True)
class Reach:
    """What a backend is meant to compute, and what can be put to it."""

    scope: Condition | None = None
    # Cases outside this would be skipped, so none is made there.
    interface: Condition = EVERYTHING
    # The keys whose entries come from a function's signature.
    lacking: tuple[str, ...] = ()

    @functools.cached_property
    def generated(self) -> Condition:
        """Where cases are made."""
        return (self.scope or EVERYTHING) & self.interface

    def covers(self, case: Case) -> bool:
        """Whether the case, and each call that comes before it, is inside the scope."""
        return not self.scope or all(map(self.scope.holds, (case, *case.after)))

    def excluding(self, case: Case) -> str:
        """The entry that rules out a case, of the alternative that comes nearest to it."""
        assert self.scope
        calls = case, *case.after
        failed = (
            [entry for entry in entries if not all(map(entry.test, calls))]
            for entries in self.scope.alternatives
        )
        return str(min(filter(None, failed), key=len)[0])

    def require_cases(self) -> None:
        """Raises InputError if no case can meet the scope, or none that is worth the name."""
        if not self.scope:
            return
        if entries := conflict(self.scope):
            keys = [key for key in self.lacking if f"{{{key}: " in entries]
            hint = f". The function has no argument for {', '.join(keys)}" * bool(keys)
            raise InputError(f"the scope is empty, as no case can meet {entries}{hint}")
        # With a kernel of 1, any padding by name is none, and so can be put to any interface.
        telling = self.scope if conflict(self.scope & _WINDOWED) else self.scope & _WINDOWED
        if entries := conflict(telling & self.interface):
            raise InputError(
                f"its interface has no arguments for the scope, as no case can meet {entries}. "
                "Choose another like, or write an adapter"
            )


def reach_of(backend: Backend, lacking: Mapping[str, Any]) -> Reach:
    """`lacking` is what a function is held to by the arguments that it does not have."""
    scope, interface = backend.whole_scope, backend.interface or EVERYTHING
    if scope and lacking:
        scope &= read_condition(dict(lacking))
    if not backend.promises_autocast:
        interface &= read_condition({"autocast": "none"})
    return Reach(scope, interface, tuple(lacking))


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    # By the entry that rules them out, how many lay outside the scope.
    outside: dict[str, int]


def select(reach: Reach, cases: Sequence[Case], quick: bool) -> Selection:
    inside = list(filter(reach.covers, cases))
    outside = Counter(map(reach.excluding, itertools.filterfalse(reach.covers, cases)))
    if quick and len(inside) > MOST:
        inside = quick_choice(tuple(filter(reach.interface.holds, inside)) or tuple(inside))
    return Selection(inside, dict(outside.most_common()))


@functools.lru_cache(maxsize=8)
def fitted_cases(reach: Reach, quick: bool) -> list[Case]:
    """What a default run has besides the bundled cases. Raises InputError if the scope is empty."""
    if not (reach.scope or quick):
        return []
    bundled = list(filter(reach.covers, default_cases()))
    made = []
    if reach.scope:
        reach.require_cases()
        made = fit(reach.generated, list(filter(reach.interface.holds, bundled)))
    if not quick:
        return made
    # A fault often needs several features at once, and a bundled case has few.
    pools = (random_cases(reach.generated & part, 0, SMALL) for part in (EVERYTHING, _USUAL))
    drawn = (case for pool in pools for case in itertools.islice(pool, _QUICK_CANDIDATES))
    taken = {case.id for case in (*bundled, *made)}
    further = {c.id: as_fitted(c) for c in drawn if c.id not in taken and not c.may_be_refused}
    return made + [
        replace(case, origin=replace(case.origin, tags=(*case.origin.tags, QUICK)))
        for case in further.values()
    ]
