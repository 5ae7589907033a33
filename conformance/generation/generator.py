"""Makes cases that meet a scope, by solving it.

Keys are chosen in the order of the table of features. Each test is made as soon as the keys that it
reads are there. At a dead end the search goes back to the last key that a failed test has read, so
it finds a case if its candidates hold one, and soon knows if they do not.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.generation.draft import Dice, Draft, Undecided
from conformance.model.conv import NEIGHBOURS, Conv
from conformance.spec import neighbours, spelling
from conformance.spec.case import OPT_IN, Case, Origin
from conformance.spec.conditions import Condition, Entry, Test
from conformance.spec.features import FEATURES, Feature
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

# A feature's name and one of its kinds.
Trait = tuple[str, Any]
# It gets a draft, the next feature's name and the traits so far. What it returns gets the kind of
# the value that the draft is trying, and says how much the case would gain by it.
Gain = Callable[[Any, str, Sequence[Trait]], Callable[[Any], float]]
# Cases of more multiplications than this are made only where the scope or the goal needs them.
SMALL = 200_000
# How many keys a search may choose before it gives up.
_STEPS_FOR_TRAITS, _STEPS_FOR_GOALS, _MOST_STEPS = 100, 500, 3000
_CHANCE_OF_RARE = 0.08
_SIZES = ("kernel", "input", "groups", "in_channels_per_group", "out_channels_per_group", "batch")
# For sizes that a scope may limit, the products that cannot exceed them.
CAPPED: dict[str, list[tuple[str, ...]]] = {
    "elements": [
        ("kernel", "groups", "in_channels_per_group"),
        ("input", "groups", "in_channels_per_group"),
        ("output", "groups", "out_channels_per_group"),
    ],
    "multiplications": [("kernel", "positions", *_SIZES[2:])],
}
# A case with a larger array than this is made with separable data, if that can judge it.
_DENSE = 1 << 22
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
    lambda case: not case.conv.autocast or case.conv.neighbours <= neighbours.AUTOCAST,
    lambda case: min(case.conv.kernel) > 0,
    lambda case: min(case.conv.stride) > 0,
    lambda case: min(case.conv.dilation) > 0,
    lambda case: min(case.conv.input) > 0,
    lambda case: case.conv.groups > 0,
]


def chosen_features() -> list[Feature]:
    return [feature for feature in FEATURES.values() if feature.tries]


@dataclass(frozen=True)
class Aim:
    """What a case is wanted for, besides lying in the scope."""

    # What it must meet, and must have.
    goals: Sequence[Entry] = ()
    traits: Sequence[Trait] = ()
    # Other keys take the most gain, and else are drawn.
    gain: Gain | None = None
    # It keeps to about so many multiplications, if it can.
    budget: float = SMALL
    # How often a rare feature is left free, and not kept plain.
    chance_of_rare: float = _CHANCE_OF_RARE
    # The rare features that are free in any event.
    free: Sequence[str] = ()
    may_be_empty: bool = False
    # By feature, further sizes to choose from.
    sizes: Mapping[str, list[int]] = field(default_factory=dict)


def solve(scope: Condition, rng: Dice, aim: Aim) -> Case | None:
    rules = _RULES if aim.may_be_empty else [*_RULES, _has_output]
    for own in rng.sample(scope.alternatives, len(scope.alternatives)):
        entries = [*own, *aim.goals]
        budget = min(aim.budget, *(size_cap(own, key) / 4 for key in CAPPED))
        draft = Draft(rng, _hints(entries, aim.sizes), _absent(own))
        search = _Search(scope, draft, replace(aim, budget=budget))
        tests = [*(entry.test for entry in entries), *rules, *_early_caps(own)]
        found = search.extend(0, [("", test) for test in tests], [])
        if isinstance(found, Case):
            return found
    return None


def _absent(entries: Sequence[Entry]) -> dict[str, Any]:
    """Most scopes rule most neighbours out, and it saves time not to try them."""
    names = [e.key for e in entries if e.key in NEIGHBOURS and e.wanted in ("none", False)]
    return {name: getattr(Conv, name) for name in names if FEATURES[name].tries}


def size_cap(entries: Sequence[Entry], key: str) -> float:
    """The most that these entries allow, if they set a limit."""
    caps = (e.wanted for e in entries if e.key == key and isinstance(e.wanted, dict))
    return float(min((cap.get("max", math.inf) for cap in caps), default=math.inf))


def _early_caps(entries: Sequence[Entry]) -> Iterator[Test]:
    """A product is known last of all. Its first factors tell sooner that it is too much."""

    def fits(names: Sequence[str], cap: float, draft: Any) -> bool:
        return math.prod([_size(getattr(draft, name)) for name in names]) <= cap

    for key, products in CAPPED.items():
        if (cap := size_cap(entries, key)) < math.inf:
            starts = (names[: n + 1] for names in products for n in range(len(names)))
            yield from (functools.partial(fits, names, cap) for names in starts)


class _Search:
    def __init__(self, scope: Condition, draft: Any, aim: Aim) -> None:
        self._scope, self._draft, self._aim = scope, draft, aim
        self._wanted = dict(aim.traits)
        self._free = {*aim.free, *self._wanted}
        self._features = [f for f in chosen_features() if f.name not in draft.pinned]
        self._steps = _STEPS_FOR_GOALS if aim.goals else _MOST_STEPS
        self._steps = _STEPS_FOR_TRAITS if aim.traits else self._steps

    def extend(
        self, depth: int, waiting: list[tuple[str, Test]], had: list[Trait]
    ) -> Case | set[str]:
        """A case, or else the features whose values prevent one. `waiting` are the tests that are
        still open, each with the feature that it waits for."""
        if depth == len(self._features):
            return self._finished()
        self._steps -= 1
        if self._steps < 0:
            return set()
        feature, draft = self._features[depth], self._draft
        name, draft.read = feature.name, set()
        ranked = self._ranked(feature, had)
        blamed: set[str] = set(draft.read)
        for place, (value, kind) in enumerate(ranked):
            if (value, kind) in ranked[:place]:
                continue
            draft.values[name] = value
            found = self._tested(name, waiting)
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
        draft, name, aim, rng = self._draft, feature.name, self._aim, self._draft.rng
        values, hinted = _candidates(feature, draft)
        plain = feature.rare and rng.random() > aim.chance_of_rare and name not in self._free
        if plain and name not in draft.hints:
            values = values[:1]
        work, ranked = _work(draft.values) if name in _SIZES else 0, []
        gain_by = aim.gain(draft, name, had) if aim.gain and len(values + hinted) > 1 else None
        for place, value in enumerate(values + hinted):
            draft.values[name] = value
            kind = feature.kind_of(draft)
            if kind == self._wanted.get(name, kind):
                size = size_of(name, value)
                # Past the budget, less is better; but a size of 2 is no worse than one of 1.
                excess = size if size > 2 and work * size > aim.budget else 0
                gain = gain_by(kind) if gain_by else 0
                unusual = place >= len(values) or (place and feature.rare and (plain or aim.gain))
                rank = excess, bool(plain and place), -gain, rng.random() + bool(unusual)
                ranked.append((rank, value, kind))
        draft.values.pop(name, None)
        ranked.sort(key=lambda row: row[0])
        return [(value, kind) for _, value, kind in ranked]

    def _finished(self) -> Case | set[str]:
        draft, keys = self._draft, self._draft.keys()
        judged = draft.neighbours <= neighbours.SEPARABLE and not (draft.activation and draft.wrt)
        if draft.elements > _DENSE and judged and not draft.final_state:
            if draft.magnitude is not None:
                return {"magnitude"}
            keys["data"] = "separable"
        try:
            case = resolve(keys)
        except Problem as problem:
            alone = problem.key in ("after", "magnitude", "memory", "checks")
            return {problem.key or ""} if alone else set(draft.values)
        return case if all(map(self._scope.holds, case.after)) else {"after"}


def _candidates(feature: Feature, draft: Any) -> tuple[list[Any], list[Any]]:
    """The usual values, and those that the scope hints at."""
    if callable(feature.tries):
        values = feature.tries(draft)
        if feature.name in ("input", "padding", "sequences") or not draft.numbers(feature.name):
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
    return math.prod([_size(values[name]) for name in _SIZES if name in values])


def size_of(name: str, value: Any) -> int:
    """The factor by which a key's value multiplies the work."""
    return _size(value) if name in _SIZES else 1


def _size(value: Any) -> int:
    return math.prod(value) if isinstance(value, tuple) else int(value)


def _hints(entries: Sequence[Entry], sizes: Mapping[str, list[int]]) -> dict[str, list[Any]]:
    hints: dict[str, list[Any]] = defaultdict(list, {name: [*sizes[name]] for name in sizes})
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


def edge_goals(feature: Feature, edges: Sequence[int]) -> list[Entry]:
    """One for each of these sizes; for the input, on each axis, counted from the last."""
    axes = (1, 2, 3) if feature.name == "input" else [1]
    return [
        Entry(feature.name, edge, functools.partial(_is_at, feature, edge, axis))
        for axis in axes
        for edge in edges
    ]


def _is_at(feature: Feature, edge: int, axis: int, case: Any) -> bool:
    if not feature.per_axis:
        return bool(feature.of(case) == edge)
    return bool(case.conv.rank >= axis and feature.of(case)[-axis] == edge)


def is_oversized(case: Case, plain: Case, most: float = _DENSE) -> bool:
    """The last resort for a size on one axis is that size on all, which can take gigabytes.
    `plain` is a case that was made with no goal, and shows how large the scope needs them."""
    return case.elements > max(most, 4 * plain.elements)


def random_cases(scope: Condition, seed: int) -> Iterator[Case]:
    """Endless, if the scope has a solution. Most have a size at an edge, and a few are empty."""
    rng, misses, number = Dice(seed), 0, 0
    sized = [edge_goals(f, [edge for edge in f.edges if edge < 300]) for f in FEATURES.values()]
    sized.append(edge_goals(FEATURES["batch"], [0, 1, 2, 3]))
    plain = solve(scope, Dice(seed), Aim(may_be_empty=True))
    while plain and misses < 100:
        sized = list(filter(None, sized))
        chosen = rng.sample(sized, rng.choice((0, 1, 1, 2)))
        goals = list(map(rng.choice, chosen))
        room = _HUNTED / math.prod(max(goal.wanted, 1) for goal in goals)
        if empty := rng.random() < _CHANCE_OF_EMPTY:
            goals.append(Entry("input", [1, 2], lambda case: not _has_output(case)))
        case = solve(scope, rng, Aim(goals, budget=room, may_be_empty=empty))
        misses = 0 if case else misses + 1
        if not case and len(goals) == len(chosen) == 1:
            # The scope does not allow this size, and to learn that again would take time.
            chosen[0].remove(goals[0])
        if case and not is_oversized(case, plain, _HUNTED):
            yield replace(case, origin=Origin(name=f"hunt-{seed}-{number}", tags=(OPT_IN,)))
            number += 1
