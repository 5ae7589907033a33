"""The cases that a scope needs beyond those at hand. They depend on the scope and those alone."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from conformance.generation.draft import Dice
from conformance.generation.generator import (
    CAPPED,
    SMALL,
    Aim,
    Trait,
    chosen_features,
    edge_goals,
    is_oversized,
    size_cap,
    solve,
)
from conformance.spec.case import OPT_IN, Case, Origin
from conformance.spec.conditions import Condition, Entry
from conformance.spec.features import FEATURES, Feature

FITTED = "fitted"
LEAST = 150
_ORIGIN = Origin(FITTED, FITTED, description="A case made to fit the scope.", tags=(OPT_IN,))
# After so many attempts in a row that bring nothing new, the scope is taken to hold no more.
_MISSES = 60
_TRIES_FOR_AN_EDGE = 5


def fit(scope: Condition, present: Sequence[Case]) -> list[Case]:
    """Together with the present cases, they meet each edge of each size, each kind of each feature
    and each pair of kinds that the scope allows, and are at least `LEAST`."""
    fitting = _Fitting(scope, [case for case in present if scope.holds(case)])
    if plain := solve(scope, Dice(0), Aim()):
        fitting.cover_edges(plain)
        fitting.cover_pairs()
        fitting.fill_up(LEAST - len(present))
    return fitting.made


def as_fitted(case: Case) -> Case:
    return replace(case, origin=_ORIGIN, combination=case.id[:10])


class _Fitting:
    def __init__(self, scope: Condition, present: list[Case]) -> None:
        self._scope, self._rng = scope, Dice(0)
        # The most that the scope allows of the elements or the multiplications.
        caps = ([size_cap(one, key) for key in CAPPED] for one in scope.alternatives)
        self._cap = max(map(min, caps))
        self.made: list[Case] = []
        self._ids = {case.id for case in present}
        # Those that compare values on drawn data. No other counts as covering anything.
        self._cases = [c for c in present if c.conv.batch and not (c.may_be_refused or c.literals)]
        # For each trait that some case has, those that it has met. Mappings keep their order.
        self._met: dict[Trait, set[Trait]] = {}
        self._offered: dict[Trait, None] = {}
        for case in self._cases:
            self._note(case)

    def cover_edges(self, plain: Case) -> None:
        for feature in FEATURES.values():
            for goal in edge_goals(feature, self._edges(feature)):
                for _ in range(_TRIES_FOR_AN_EDGE * (not any(map(goal.test, self._cases)))):
                    # The input is chosen before the channels, and must leave room for them.
                    budget = SMALL / (1 if feature.per_axis else goal.wanted)
                    budget = min(budget, self._cap / goal.wanted / 4)
                    aim = Aim([goal], gain=self._gain, budget=budget, chance_of_rare=0)
                    case = solve(self._scope, self._rng, aim)
                    if not (case and is_oversized(case, plain)):
                        self._keep(case)
                        break

    def _edges(self, feature: Feature) -> list[int]:
        """Its own, the nearest that a `multiple_of` allows, and those that the scope names."""
        entries = [entry for entries in self._scope.alternatives for entry in entries]
        named = [n for key, wanted, _ in entries if key == feature.name for n in _numbers(wanted)]
        steps = {1, *(step for entry in entries for step in _steps(entry, feature))}
        rounded = (
            (edge + up * (step - 1)) // step * step
            for edge, step, up in itertools.product(feature.edges, steps, (0, 1))
        )
        # To learn by search that a listed size allows no other would take most of the time.
        listed = all(
            any(key == feature.name and _is_listed(wanted) for key, wanted, _ in one)
            for one in self._scope.alternatives
        )
        edges = {*named, *([] if listed else rounded)} if feature.edges else set()
        top = min(2 * max(feature.edges, default=0), self._cap)
        return sorted(edge for edge in edges if 0 < edge <= top)

    def cover_pairs(self) -> None:
        self._add(Aim(gain=self._gain, chance_of_rare=1))
        tried: set[Trait] = set()
        while wanted := [trait for trait in self._offered if trait not in {*tried, *self._met}]:
            for trait in wanted:
                tried.add(trait)
                if trait not in self._met:
                    self._add(Aim(traits=[trait], gain=self._gain, chance_of_rare=1))
        for one, other in itertools.combinations([t for t in self._offered if t in self._met], 2):
            # A rare key can spoil the pair, as `after` does by implying a magnitude.
            for chance in (1, 0) if one[0] != other[0] else ():
                aim = Aim(traits=[one, other], gain=self._gain, chance_of_rare=chance)
                if other in self._met[one] or not self._add(aim):
                    break

    def fill_up(self, count: int) -> None:
        in_a_row = in_all = 0
        while len(self.made) < count and in_a_row < _MISSES:
            added = self._add(Aim(chance_of_rare=min(0.08 + in_all / _MISSES, 0.7)))
            in_a_row, in_all = 0 if added else in_a_row + 1, in_all + (not added)

    def _gain(self, _: object, name: str, had: Sequence[Trait]) -> Callable[[object], float]:
        def new_pairs(kind: object) -> float:
            self._offered[name, kind] = None
            met = self._met.get((name, kind))
            return len(had) + 1 if met is None else len(had) - len(met.intersection(had))

        return new_pairs

    def _add(self, aim: Aim) -> bool:
        return self._keep(solve(self._scope, self._rng, aim))

    def _keep(self, case: Case | None) -> bool:
        if not case or case.id in self._ids:
            return False
        self._ids.add(case.id)
        self._cases.append(case)
        self._note(case)
        self.made.append(case)
        return True

    def _note(self, case: Case) -> None:
        traits = [(feature.name, feature.kind_of(case)) for feature in chosen_features()]
        for trait in traits:
            self._met.setdefault(trait, set()).update(traits)


def _numbers(wanted: object) -> list[int]:
    if isinstance(wanted, dict):
        wanted = [part for key, part in wanted.items() if key != "not"]
    if isinstance(wanted, list):
        return [number for part in wanted for number in _numbers(part)]
    return [wanted] if type(wanted) is int else []


def _is_listed(wanted: object) -> bool:
    """Whether it names every number that it allows."""
    return all(map(_is_listed, wanted)) if isinstance(wanted, list) else type(wanted) is int


def _steps(entry: Entry, feature: Feature) -> list[int]:
    """The numbers of which the entry makes the feature a multiple."""
    key, wanted, _ = entry
    if key == "groups" and key in feature.made_of:
        return [n for n in _numbers(wanted) if n > 0 and not isinstance(wanted, dict)]
    related = key in (feature.name, f"{feature.name}_per_group") or feature.name == "groups"
    if related and isinstance(wanted, dict) and "multiple_of" in wanted:
        return [wanted["multiple_of"]]
    return []


def conflict(scope: Condition) -> str:
    """The fewest entries of each alternative that no case meets. Empty if the scope has a case."""

    def has_solution(entries: Sequence[Entry]) -> bool:
        return bool(solve(Condition((tuple(entries),)), Dice(0), Aim(may_be_empty=True)))

    conflicts = []
    for entries in map(list, scope.alternatives):
        if has_solution(entries):
            return ""
        for entry in list(entries):
            if not has_solution(others := [other for other in entries if other is not entry]):
                entries = others
        conflicts.append(" with ".join(f"{{{entry}}}" for entry in entries))
    return "; nor ".join(dict.fromkeys(conflicts))
