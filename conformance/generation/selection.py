"""Which cases a subject gets: a start of its sequence, and the bundled ones that it can take."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from conformance.config.offer import Exclusion, Offer
from conformance.errors import GaveUp, InputError
from conformance.generation.bundled import default_cases
from conformance.generation.coverage import Coverage
from conformance.generation.sequence import BUNDLED_IN_QUICK, QUICK, Generator, best_first
from conformance.generation.solver import conflict
from conformance.generation.stored import stored_rounds
from conformance.spec.case import FITTED, OPT_IN, STEERED, Case, Origin
from conformance.spec.conditions import Condition, read_condition

Length = Literal["quick", "default", "full"]
# So many cases at the start of a sequence have the tag `sample`.
_SAMPLE = 60
_WINDOWED = read_condition({"kernel": {"any": {"min": 2}}})


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    # By the entry that rules them out, how many lay outside the scope.
    outside: dict[Exclusion, int]


def select(offer: Offer, cases: Sequence[Case], quick: bool) -> Selection:
    """Of adapted cases, those that are to run, in their order."""
    reasons = {case: offer.why_not(case) for case in cases}
    inside = [case for case in cases if not reasons[case]]
    steered = {case for case in inside if case.origin.file == STEERED}
    if quick and len(inside) - len(steered) > QUICK:
        picked = {case for case in inside if case.origin.file == FITTED}
        others = [case for case in inside if case not in picked and case not in steered]
        others = list(filter(offer.is_made, others)) or others
        coverage = Coverage(offer.gradients)
        for case in filter(picked.__contains__, inside):
            coverage.add(case)
        picked.update(best_first(others, coverage, QUICK - len(picked)))
        inside = [case for case in inside if case in picked or case in steered]
    return Selection(inside, dict(Counter(filter(None, reasons.values())).most_common()))


def usual_cases(offer: Offer, quick: bool = False) -> list[Case]:
    """Those of a default or a quick run, apart from the steered ones."""
    cases = [*offer.adapt(default_cases()), *fitted_cases(offer, "quick" if quick else "default")]
    return select(offer, cases, quick).cases


@functools.lru_cache(maxsize=8)
def fitted_cases(offer: Offer, length: Length = "default") -> list[Case]:
    """What a run has besides the bundled cases. Raises InputError if the scope cannot be met."""
    bundled = [case for case in offer.adapt(default_cases()) if not offer.why_not(case)]
    require_cases(offer, bundled)
    rounds = Generator(offer).rounds(bundled) if offer.scope else stored_rounds(offer)
    cases = _named(itertools.islice(rounds, 2 if length == "full" else 1), bundled)
    in_quick = QUICK - min(BUNDLED_IN_QUICK, sum(map(offer.is_made, bundled)))
    return list(itertools.islice(cases, in_quick if length == "quick" else None))


def _named(rounds: Iterator[Iterator[Case]], bundled: Sequence[Case]) -> Iterator[Case]:
    taken = {case.id for case in bundled}
    for number, cases in enumerate(rounds):
        for case in cases:
            if case.id not in taken:
                taken.add(case.id)
                tags = ["slow"] if number else ["sample"] * (len(taken) - len(bundled) <= _SAMPLE)
                origin = Origin(FITTED, FITTED, 1, "A generated case.", tags=(OPT_IN, *tags))
                yield replace(case, origin=origin, combination=case.id[:10])


def hunted_cases(offer: Offer, seed: int) -> Iterator[Case]:
    """The sequence from another seed, round after round. Raises InputError."""
    require_cases(offer)
    cases = itertools.chain.from_iterable(Generator(offer, seed + 1).rounds())
    for number, case in enumerate(cases):
        yield replace(case, origin=Origin(name=f"hunt-{seed}-{number}", tags=(OPT_IN,)))


def require_cases(offer: Offer, bundled: Sequence[Case] = ()) -> None:
    """Raises InputError unless the scope has a case, and one with each value that it names.
    A request with no meaning is never made, so only one of `bundled` can be that."""
    if not offer.scope:
        return
    for text, condition in [("", read_condition({})), *offer.named_values()]:
        if bundled and all(case.expect == "rejected" for case in bundled) and not text:
            continue
        try:
            _require_case(offer, condition, text)
        except GaveUp:
            raise GaveUp(
                f"we could neither find a case for {text or 'the scope'} nor show that there is "
                "none. That is a limit of ours; give some cases of your own, or a simpler scope"
            ) from None


def _require_case(offer: Offer, condition: Condition, text: str) -> None:
    bounds = offer.bounds & condition
    if entries := conflict(bounds):
        keys = [key for key in offer.lacking if f"{{{key}: " in entries]
        hint = f". The function has no argument for {', '.join(keys)}" * bool(keys)
        what = f"the scope names {text}, but" if text else "the scope is empty, as"
        raise InputError(f"{what} no case can meet {entries}{hint}")
    # With a kernel of 1, any padding by name is none, and so can be put to any interface.
    telling = bounds if conflict(bounds & _WINDOWED) else bounds & _WINDOWED
    if entries := conflict(telling & offer.interface):
        raise InputError(
            f"its interface has no arguments for {text or 'the scope'}, as no case can meet "
            f"{entries}. Choose another like, or write an adapter"
        )
