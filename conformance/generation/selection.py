"""Which cases a backend gets."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.config.backend import Backend
from conformance.config.offer import Offer
from conformance.errors import InputError
from conformance.generation.covering import covering
from conformance.generation.fitting import as_fitted, conflict, fit
from conformance.generation.quick import MOST, QUICK
from conformance.generation.quick import quick as quick_choice
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, read_condition
from conformance.spec.files.loader import default_cases

EVERYTHING = read_condition({})
_NO_AUTOCAST = read_condition({"autocast": "none"})
# A subject that has promised no 16-bit arithmetic does not answer for the framework's long sums.
_SHORT_SUMS_UNDER_AUTOCAST = read_condition([{"autocast": "none"}, {"terms": {"max": 256}}])
_WINDOWED = read_condition({"kernel": {"any": {"min": 2}}})


@dataclass(frozen=True)
class Reach:
    """What a backend is meant to compute, and what can be put to it."""

    scope: Condition | None = None
    # Cases outside this would be skipped, so none is made there.
    interface: Condition = EVERYTHING
    # The keys whose entries come from a function's signature.
    lacking: tuple[str, ...] = ()
    offer: Offer = field(default_factory=Offer)
    # Those whose entries come from a layer that is built.
    built: tuple[str, ...] = ()

    @functools.cached_property
    def _bounds(self) -> Condition:
        return (self.scope or EVERYTHING) & self.offer.condition()

    @functools.cached_property
    def generated(self) -> Condition:
        """Where cases are made."""
        return self._bounds & self.interface & self.offer.worth_making()

    def covers(self, case: Case) -> bool:
        """Whether an adapted case, and each call that comes before it, is inside the scope."""
        return all(map(self._bounds.holds, (case, *case.after)))

    def excluding(self, case: Case) -> str:
        """The entry that rules out a case, of the alternative that comes nearest to it."""
        calls = case, *case.after
        failed = (
            [entry for entry in entries if not all(map(entry.test, calls))]
            for entries in self._bounds.alternatives
        )
        entry = min(filter(None, failed), key=len)[0]
        if entry.key in self.lacking:
            return f"{{{entry}}} (it has no argument for that)"
        return f"{{{entry}}}" + " (as the layer was built)" * (entry.key in self.built)

    def require_cases(self) -> None:
        """Raises InputError if no case can meet the scope, or none that is worth the name."""
        if not self.scope:
            return
        if entries := conflict(self._bounds):
            keys = [key for key in self.lacking if f"{{{key}: " in entries]
            hint = f". The function has no argument for {', '.join(keys)}" * bool(keys)
            raise InputError(f"the scope is empty, as no case can meet {entries}{hint}")
        # With a kernel of 1, any padding by name is none, and so can be put to any interface.
        windowed = self._bounds & _WINDOWED
        telling = self._bounds if conflict(windowed) else windowed
        if entries := conflict(telling & self.interface):
            raise InputError(
                f"its interface has no arguments for the scope, as no case can meet {entries}. "
                "Choose another like, or write an adapter"
            )


def reach_of(
    backend: Backend,
    offer: Offer,
    lacking: Mapping[str, Any] | None = None,
    geometry: Mapping[str, Any] | None = None,
    has_autocast: bool = True,
) -> Reach:
    """`lacking` is what a function is held to by the arguments that it does not have, and
    `geometry` what a layer is held to by having been built."""
    scope, interface = backend.whole_scope, backend.interface or EVERYTHING
    for entries in filter(None, [lacking, geometry]):
        scope = scope and scope & read_condition(dict(entries))
    if not backend.promises_autocast:
        interface &= _SHORT_SUMS_UNDER_AUTOCAST if has_autocast else _NO_AUTOCAST
    return Reach(scope, interface, tuple(lacking or ()), offer, tuple(geometry or ()))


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
    bundled = list(filter(reach.covers, reach.offer.adapt(default_cases())))
    made = []
    if reach.scope:
        reach.require_cases()
        present = list(filter(reach.interface.holds, bundled))
        made = list(map(as_fitted, reach.offer.adapt(fit(reach.generated, present))))
        made = list({case.id: case for case in made}.values())
    if not quick:
        return made
    taken = {case.id for case in (*bundled, *made)}
    fresh = (case for case in reach.offer.adapt(covering(reach.generated)) if case.id not in taken)
    return made + [
        replace(case, origin=replace(case.origin, tags=(*case.origin.tags, QUICK)))
        for case in {case.id: as_fitted(case) for case in fresh}.values()
    ]
