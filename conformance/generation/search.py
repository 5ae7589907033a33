"""Finds one case that meets some entries, quickly and at random.

Keys are chosen in the order of choices.py. Each test is made as soon as the keys that it reads are
there. At a dead end the search goes back to the last key that a failed test has read. It tries only
likely values, so finding nothing proves nothing; solver.py has the last word.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.generation.choices import CHOICES, Choice
from conformance.generation.draft import Draft, Undecided
from conformance.generation.sizes import Room, wished_sizes
from conformance.generation.stable_random import StableRandom
from conformance.model.conv import NEIGHBOURS, Conv
from conformance.oracle.draws import RANDOM_KINDS
from conformance.spec import neighbours, spelling
from conformance.spec.case import Case
from conformance.spec.conditions import Entry, Test
from conformance.spec.features import FEATURES
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve
from conformance.spec.splits import OBSTACLES

# By key, the seed of its random numbers. To change one makes a case that is like the last.
Seeds = Mapping[str, int]
# How many values a search may try before it gives up.
_STEPS = 600
# A case with a larger array than this is made with separable data, if that can judge it.
_DENSE = 1 << 22
# For sizes that a scope may limit, products of keys that cannot exceed them.
_FACTORS: dict[str, list[tuple[str, ...]]] = {
    "elements": [
        ("kernel", "groups", "in_channels_per_group"),
        ("input", "groups", "in_channels_per_group"),
        ("output", "groups", "out_channels_per_group"),
    ],
    "multiplications": [
        ("kernel", "positions", "groups", "in_channels_per_group", "out_channels_per_group")
    ],
}


def _mode_fits(case: Any) -> bool:
    conv = case.conv
    if conv.padding_mode == "zeros":
        return True
    if conv.transposed or min(map(min, conv.padding)) < 0:
        return False
    axes = zip(conv.padding, conv.input, strict=True)
    return all(max(amounts) <= size - (conv.padding_mode == "reflect") for amounts, size in axes)


def _goes_with_split(has_obstacle: Test, case: Any) -> bool:
    return not (case.conv.split and has_obstacle(case))


def has_values(case: Any) -> bool:
    return bool(all(size > 0 for size in case.conv.output))


def has_samples(case: Any) -> bool:
    return bool(case.conv.batch > 0)


# `resolve` has the last word. These only find its objections early.
RULES: list[Test] = [
    lambda case: not case.conv.autocast or case.conv.dtype == "float32",
    lambda case: case.conv.padding_mode == "zeros" or not case.conv.transposed,
    _mode_fits,
    lambda case: not case.conv.autocast or case.conv.neighbours <= neighbours.AUTOCAST,
    # The one request with no meaning that is ever made is that for an empty output.
    lambda case: case.expect != "rejected" or not has_values(case),
]
_POSITIVE: list[Test] = [
    lambda case, key=key: min(getattr(case.conv, key)) > 0  # type: ignore[misc]
    for key in ("kernel", "stride", "dilation", "input")
]


@dataclass(frozen=True)
class Query:
    """What a case must meet."""

    entries: Sequence[Entry]
    # Keys that have their value from the start.
    pinned: Mapping[str, Any] = field(default_factory=dict)
    # Whether it may have no sample, or no output.
    may_be_empty: bool = False

    @functools.cached_property
    def hints(self) -> dict[str, list[Any]]:
        """By feature, the values that the entries name for it or for what follows from it."""
        hints: dict[str, list[Any]] = defaultdict(list)
        for key, wanted, _ in self.entries:
            for name, part in wanted.items() if key == "any_axis" else [(key, wanted)]:
                for feature in name, *(FEATURES[name].made_of if name in FEATURES else ()):
                    hints[feature] += _named_in(spelling.value(name, part))
        return dict(hints)

    @functools.cached_property
    def fixed(self) -> dict[str, Any]:
        """The keys whose values follow from the entries at a glance. It saves time not to try
        others: most scopes rule most neighbours out."""
        lacking = {e.key for e in self.entries if e.wanted in ("none", False)}
        absent = {name: getattr(Conv, name) for name in lacking & {*NEIGHBOURS} - {"final_state"}}
        if any(
            e.key in ("state", "final_state", "sequences") and e.wanted is True
            for e in self.entries
        ):
            absent |= {"rank": 1, "op": "conv", "stride": (1,), "padding_mode": "zeros"}
        if not any(e.key == "split" and e.wanted != "none" for e in self.entries):
            absent |= {"split": None, "devices": None}
        ranks = {len(for_each_axis(entry)) for entry in self.entries} & {1, 2, 3}
        return ({"rank": min(ranks)} if ranks else {}) | absent | dict(self.pinned)

    @functools.cached_property
    def tests(self) -> list[Test]:
        own = [entry.test for entry in self.entries]
        values = [] if self.may_be_empty else [has_values, has_samples]
        if any(e.key in ("state", "final_state") and e.wanted is True for e in self.entries):
            own.insert(0, lambda case: case.conv.kernel[0] > 1)
        if "split" not in self.fixed:
            own += [functools.partial(_goes_with_split, has) for _, has in OBSTACLES.values()]
        return [*own, *RULES, *_POSITIVE, *values, *_early_caps(self.entries)]


def for_each_axis(entry: Entry) -> list[Any]:
    """The values, if the entry names exactly one for each axis, as `{kernel: [[3, 5]]}` does."""
    is_per_axis = entry.key in FEATURES and FEATURES[entry.key].per_axis
    if is_per_axis and isinstance(entry.wanted, list) and len(entry.wanted) == 1:
        return entry.wanted[0] if isinstance(entry.wanted[0], list) else []
    return []


def drawn_seeds(rng: StableRandom) -> dict[str, int]:
    return {choice.name: rng.bits() for choice in CHOICES}


def search(query: Query, seeds: Seeds, room: Room) -> Case | None:
    """With no room for any work, the case is as small and plain as the search can make it."""
    found = _Search(query, seeds, room).extend(0, [("", test) for test in query.tests])
    return found if isinstance(found, Case) else None


class _SizedDraft(Draft):
    def __init__(self, query: Query, seeds: Seeds, room: Room) -> None:
        super().__init__(query.hints, query.fixed)
        self.pinned, self.is_least = query.fixed, not room.work
        self._seeds, self._room = seeds, room
        self._wishes: dict[object, dict[str, Any]] = {}

    @property
    def wished(self) -> dict[str, Any]:
        """To read them lays no blame on the keys that they are fitted to."""
        key = self.values["op"], self.values["kernel"], self.values["stride"]
        if key not in self._wishes:
            blamed = set(self.read)
            self._wishes[key] = wished_sizes(self, self._seeds, self._room)
            self.read = blamed
        return self._wishes[key]


class _Search:
    def __init__(self, query: Query, seeds: Seeds, room: Room) -> None:
        self._query, self._seeds, self._steps = query, seeds, _STEPS
        self._draft = _SizedDraft(query, seeds, room)
        self._choices = [choice for choice in CHOICES if choice.name not in query.fixed]

    def extend(self, depth: int, waiting: list[tuple[str, Test]]) -> Case | set[str]:
        """A case, or else the keys whose values prevent one. `waiting` are the tests that are
        still open, each with the key that it waits for."""
        if depth == len(self._choices):
            return self._finished()
        draft, name = self._draft, self._choices[depth].name
        blamed: set[str] = set()
        for value in self._values(self._choices[depth], blamed):
            self._steps -= 1
            if self._steps < 0:
                return set()
            draft.values[name] = value
            tested = self._tested(name, waiting)
            found = self.extend(depth + 1, tested) if isinstance(tested, list) else tested
            if isinstance(found, Case):
                return found
            if name not in found:
                blamed = found
                break
            blamed |= found
        draft.values.pop(name, None)
        return blamed - {name}

    def _values(self, choice: Choice, blamed: set[str]) -> Iterator[Any]:
        """Each value once. The keys that it takes to make them are added to `blamed`."""
        draft, rng, tried = self._draft, StableRandom(self._seeds[choice.name]), []
        values = self._in_order(choice, rng)
        while True:
            draft.rng, draft.read = rng, blamed
            try:
                value = next(values)
            except StopIteration:
                return
            if value not in tried:
                tried.append(value)
                yield value

    def _in_order(self, choice: Choice, rng: StableRandom) -> Iterator[Any]:
        draft = self._draft
        if choice.plain:
            # A key that the scope names is one that its subject cares about.
            named = (
                choice.chance
                and choice.name in ("activation", "residual")
                and draft.hints.get(choice.name)
            )
            is_plain = draft.is_least or rng.random() >= (0.5 if named else choice.chance)
            for values in (choice.plain, choice.values)[:: 1 if is_plain else -1]:
                yield from values(draft)
        elif draft.is_least and choice.name in ("rank", "kernel", "stride", "dilation", "padding"):
            yield from sorted(choice.values(draft), key=_size)
        else:
            yield from choice.values(draft)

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

    def _finished(self) -> Case | set[str]:
        draft: Any = self._draft
        keys = draft.keys()
        judged = draft.neighbours <= neighbours.SEPARABLE and not (draft.activation and draft.wrt)
        if draft.data == RANDOM_KINDS and draft.elements > _DENSE and judged:
            keys["data"] = "separable"
        try:
            case = resolve(keys)
        except Problem as problem:
            late = ("after", "magnitude", "memory", "checks", "expect", "kernel_layout")
            return {problem.key or ""} if problem.key in late else set(draft.values)
        # A case settles some things that its draft leaves open, such as the magnitude.
        scope = [entry for entry in self._query.entries if entry.key in FEATURES]
        for entry in scope:
            if not entry.test(case):
                return {entry.key, "after"}
        return case


def _size(value: Any) -> float:
    """How much a value adds to the work."""
    if isinstance(value, str):
        return value != "valid"
    if isinstance(value, tuple):
        return math.prod(1 + sum(map(abs, n)) if isinstance(n, tuple) else n for n in value)
    return float(value)


def _early_caps(entries: Sequence[Entry]) -> Iterator[Test]:
    """A product is known last of all. Its first factors tell sooner that it is too much."""

    def fits(names: Sequence[str], cap: float, draft: Any) -> bool:
        return math.prod([_size(getattr(draft, name)) for name in names]) <= cap

    for key, wanted, _ in entries:
        if key in _FACTORS and isinstance(wanted, dict) and "max" in wanted:
            starts = (names[: n + 1] for names in _FACTORS[key] for n in range(len(names)))
            yield from (functools.partial(fits, names, wanted["max"]) for names in starts)


def _named_in(wanted: Any) -> list[Any]:
    """What a written test names, whole and in its parts, and some numbers inside its range."""
    if isinstance(wanted, list):
        return [wanted, *itertools.chain(*map(_named_in, wanted))]
    if not isinstance(wanted, dict):
        return [wanted]
    step, least = wanted.get("multiple_of", 1), wanted.get("min", 1)
    if wanted.keys() & {"min", "multiple_of"}:
        return [least + -least % step + step * n for n in (0, 1, 2, 4)]
    inner: Iterable[Any] = (part for key, part in wanted.items() if key not in ("not", "max"))
    return [wanted, *itertools.chain(*map(_named_in, inner))]
