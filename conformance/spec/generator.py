"""Makes cases that meet a scope, by solving it.

Keys are chosen in the order of the table of features. Each test is made as soon as the keys that it
reads are there. At a dead end the search goes back to the last key that a failed test has read, so
it finds a case if its candidates hold one, and soon knows if they do not.
"""

import functools
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from conformance.spec import spelling
from conformance.spec.case import OPT_IN, Case, Origin
from conformance.spec.conditions import Condition, Entry, Test
from conformance.spec.draft import Draft, Undecided
from conformance.spec.features import FEATURES, Feature
from conformance.spec.resolve import resolve
from conformance.spec.source import Problem

# A feature's name and one of its kinds.
Trait = tuple[str, Any]
# How much a case would gain by a trait, given those that it has so far.
Gain = Callable[[Trait, Sequence[Trait]], float]
# Cases of more multiplications than this are made only where the scope or the goal needs them.
SMALL = 200_000
_STEPS = 3000
_CHANCE_OF_RARE = 0.08
_SIZES = ("kernel", "input", "groups", "in_channels_per_group", "out_channels_per_group", "batch")
_HUNTED = 5_000_000
_CHANCE_OF_EMPTY = 0.03


def _mode_fits(case: Any) -> bool:
    conv = case.conv
    if conv.padding_mode == "zeros":
        return True
    if conv.transposed or min(map(min, conv.padding)) < 0:
        return False
    room = [size - (conv.padding_mode == "reflect") for size in conv.input]
    return max(map(max, conv.padding)) > 0 and all(map(int.__le__, map(max, conv.padding), room))


def _has_output(case: Any) -> bool:
    return bool(min(case.conv.output) > 0)


# `resolve` has the last word. These only find its objections early.
_RULES: list[Test] = [
    _mode_fits,
    lambda case: not case.conv.autocast or case.conv.dtype == "float32",
    lambda case: min(case.conv.kernel) > 0,
    lambda case: min(case.conv.stride) > 0,
    lambda case: min(case.conv.dilation) > 0,
    lambda case: min(case.conv.input) > 0,
    lambda case: case.conv.groups > 0,
]


def chosen_features() -> list[Feature]:
    return [feature for feature in FEATURES.values() if feature.tries]


def solve(
    scope: Condition,
    rng: random.Random,
    goals: Sequence[Entry] = (),
    traits: Sequence[Trait] = (),
    gain: Gain | None = None,
    budget: float = SMALL,
    empty: bool = False,
) -> Case | None:
    """A case in the scope that meets the goals and has the traits. Other keys are drawn, or take
    the most `gain`. It keeps to about `budget` multiplications if it can, and is `empty` only if
    that is allowed."""
    for entries in rng.sample(scope.alternatives, len(scope.alternatives)):
        tests = [*_RULES, *(entry.test for entry in (*entries, *goals))]
        search = _Search(scope, Draft(rng, _hints([*entries, *goals])), dict(traits), gain, budget)
        found = search.extend(0, [("", test) for test in tests + [_has_output] * (not empty)], [])
        if isinstance(found, Case):
            return found
    return None


class _Search:
    def __init__(
        self,
        scope: Condition,
        draft: Any,
        wanted: Mapping[str, Any],
        gain: Gain | None,
        budget: float,
    ) -> None:
        self._scope, self._draft, self._wanted = scope, draft, wanted
        self._gain, self._budget = gain, budget
        self._features = chosen_features()
        self._steps = _STEPS

    def extend(
        self, depth: int, waiting: list[tuple[str, Test]], had: list[Trait]
    ) -> Case | set[str]:
        """A case, or else the features whose values prevent one. `waiting` are the tests that are
        still open, each with the feature that it waits for."""
        if depth == len(self._features):
            return self._finished()
        feature, draft = self._features[depth], self._draft
        name, draft.read = feature.name, set()
        ranked = self._ranked(feature, had)
        blamed: set[str] = set(draft.read)
        for value, kind in ranked:
            self._steps -= 1
            draft.values[name] = value
            found = self._tested(name, waiting) if self._steps > 0 else set()
            if isinstance(found, list):
                deeper = self.extend(depth + 1, found, [*had, (name, kind)])
                if isinstance(deeper, Case):
                    return deeper
                found = deeper
            if name not in found:
                blamed = found
                break
            blamed |= found
        draft.values.pop(name, None)
        return blamed - {name}

    def _tested(
        self, name: str, waiting: list[tuple[str, Test]]
    ) -> list[tuple[str, Test]] | set[str]:
        """The tests that are still open, or what a failed one has read."""
        still = []
        for awaited, test in waiting:
            if awaited and awaited != name:
                still.append((awaited, test))
                continue
            self._draft.read = set()
            try:
                if not test(self._draft):
                    return set(self._draft.read)
            except Undecided as undecided:
                still.append((undecided.args[0], test))
        return still

    def _ranked(self, feature: Feature, had: list[Trait]) -> list[tuple[Any, Any]]:
        """Each candidate with its kind: small ones first, then by gain, then by chance."""
        draft, name, rng = self._draft, feature.name, self._draft.rng
        values, hinted = _candidates(feature, draft)
        plain = feature.rare and rng.random() > _CHANCE_OF_RARE
        if plain and not self._gain and name not in self._wanted and name not in draft.hints:
            values = values[:1]
        work = _work(draft.values)
        ranked = []
        for place, value in enumerate(values + hinted):
            draft.values[name] = value
            kind = feature.kind_of(draft)
            if kind == self._wanted.get(name, kind):
                size = _work({name: value}) if name in _SIZES else 1
                excess = max(work * size / self._budget, 1)
                gain = self._gain((name, kind), had) if self._gain else 0
                chance = rng.random() + (plain and place > 0) + (place >= len(values))
                ranked.append(((excess, -gain, chance), value, kind))
        draft.values.pop(name, None)
        return [(value, kind) for _, value, kind in sorted(ranked, key=lambda row: row[0])]

    def _finished(self) -> Case | set[str]:
        try:
            case = resolve(self._draft.keys())
        except Problem as problem:
            return (
                {problem.key} if problem.key in ("after", "magnitude") else set(self._draft.values)
            )
        return case if all(map(self._scope.holds, case.after)) else {"after"}


def _candidates(feature: Feature, draft: Any) -> tuple[list[Any], list[Any]]:
    """The usual values, and those that the scope hints at."""
    if callable(feature.tries):
        values = feature.tries(draft)
        if feature.name == "input" or not draft.numbers(feature.name) or feature.name == "padding":
            return values, []
    else:
        values = list(feature.tries)
    if not feature.per_axis:
        return values, [n for n in draft.numbers(feature.name) if n >= 0]
    if not callable(feature.tries):
        mixed = [tuple(draft.rng.sample(sorted(set(values)), draft.rank)) for _ in range(2)]
        values = [(value,) * draft.rank for value in values] + mixed * (draft.rank > 1)
    extra = [tuple(draft.kernel)] if feature.name == "stride" else []
    return values + extra, draft.hinted_axes(feature.name, draft.rng.choice(values[:3]))


def _work(values: Mapping[str, Any]) -> int:
    """About the multiplications that the sizes so far come to."""
    sizes = (values.get(name, 1) for name in _SIZES)
    return math.prod(math.prod(size) if isinstance(size, tuple) else size for size in sizes)


def _hints(entries: Sequence[Entry]) -> dict[str, list[Any]]:
    hints: dict[str, list[Any]] = defaultdict(list)
    for key, wanted, _ in entries:
        for name, part in wanted.items() if key == "any_axis" else [(key, wanted)]:
            for feature in name, *FEATURES[name].made_of:
                hints[feature] += named_values(spelling.value(name, part))
    return dict(hints)


def named_values(wanted: Any) -> list[Any]:
    """What a written test names, whole and in its parts, and some numbers inside its range."""
    if isinstance(wanted, list):
        return [wanted, *itertools.chain(*map(named_values, wanted))]
    if not isinstance(wanted, dict):
        return [wanted]
    step, least = wanted.get("multiple_of", 1), wanted.get("min", 1)
    if wanted.keys() & {"min", "multiple_of"}:
        return [least + -least % step + step * n for n in (0, 1, 2, 4)]
    inner = (part for key, part in wanted.items() if key not in ("not", "max"))
    return [wanted, *itertools.chain(*map(named_values, inner))]


def edge_goals(feature: Feature, rank: int = 3) -> list[Entry]:
    """One for each of its edges; for the input, on each axis, counted from the last."""
    axes = range(1, rank + 1) if feature.name == "input" else [1]
    return [edge_goal(feature, edge, axis) for axis in axes for edge in feature.edges]


def edge_goal(feature: Feature, edge: int, axis: int) -> Entry:
    return Entry(feature.name, edge, functools.partial(_is_at, feature, edge, axis))


def _is_at(feature: Feature, edge: int, axis: int, case: Any) -> bool:
    if not feature.per_axis:
        return bool(feature.of(case) == edge)
    return bool(case.conv.rank >= axis and feature.of(case)[-axis] == edge)


def random_cases(scope: Condition, seed: int) -> Iterator[Case]:
    """Endless, if the scope has a solution. Most have a size at an edge, and a few are empty."""
    rng, misses, number = random.Random(seed), 0, 0
    sized = [[g for g in edge_goals(feature) if g.wanted < 300] for feature in FEATURES.values()]
    sized = [*filter(None, sized), [edge_goal(FEATURES["batch"], 0, 1)]]
    while misses < 100:
        goals = [rng.choice(edges) for edges in rng.sample(sized, rng.choice((0, 1, 1, 2)))]
        budget = _HUNTED / math.prod(max(goal.wanted, 1) for goal in goals)
        if empty := rng.random() < _CHANCE_OF_EMPTY:
            goals.append(Entry("input", [1, 2], lambda case: not _has_output(case)))
        case = solve(scope, rng, goals, budget=budget, empty=empty)
        misses = 0 if case else misses + 1
        if case:
            yield replace(case, origin=Origin(name=f"hunt-{seed}-{number}", tags=(OPT_IN,)))
            number += 1
