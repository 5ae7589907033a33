"""Turns a `matrix` into its combinations: all of them, or enough to cover every pair."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import covertable

from conformance.spec import limits, spelling
from conformance.spec.files.heading import Heading
from conformance.spec.keys import Keys
from conformance.spec.problems import Located, Problem, line_of
from conformance.spec.validation import unknown, validate

Row = tuple[int, ...]
_ATTEMPTS = 300
_LABEL = 40


@dataclass(frozen=True)
class Choice:
    """One value of one axis: a single key, or several that go together."""

    keys: dict[str, Any]
    label: str


@dataclass(frozen=True)
class Matrix:
    axes: list[list[Choice]]
    excluded: list[dict[str, Any]]
    pairwise: bool

    @property
    def size(self) -> int:
        """How many combinations there are at most."""
        counts = [len(axis) for axis in self.axes]
        if self.pairwise and len(counts) > 2:
            return sum(a * b for a, b in itertools.combinations(counts, 2))
        return math.prod(counts)

    def rows(self, accept: Callable[[dict[str, Any], str, bool], bool]) -> list[Row]:
        """The chosen rows, among those that are not excluded and that `accept` takes.

        Its third argument is false for rows that are only tried in the search for a replacement.
        """

        def usable(row: Row, planned: bool = True) -> bool:
            keys, label = self.combination(row)
            excluded = any(_matches(rule, keys) for rule in self.excluded)
            return not excluded and accept(keys, label, planned)

        counts = [len(axis) for axis in self.axes]
        if self.pairwise and len(counts) > 2:
            return _covering(counts, usable)
        return list(filter(usable, itertools.product(*map(range, counts))))

    def combination(self, row: Row) -> tuple[dict[str, Any], str]:
        choices = [axis[index] for axis, index in zip(self.axes, row, strict=True)]
        keys = {key: value for choice in choices for key, value in choice.keys.items()}
        return keys, ",".join(choice.label for choice in choices if choice.label)


def read_matrix(heading: Heading, entry: Located) -> Matrix:
    """Each value is checked here, so that a typing error is never dropped as a combination."""
    axes, owners = [], dict[str, str]()
    for written, values in heading.matrix.items():
        name, line = spelling.key(written), line_of(entry["matrix"], written)
        try:
            axis = _axis(name, values)
        except Problem as problem:
            raise Problem(f"matrix: {problem}", line=line) from None
        for key in sorted({key for choice in axis for key in choice.keys}):
            if key in owners:
                raise Problem(f"matrix: both {owners[key]} and {written} set {key}", line=line)
            owners[key] = written
        axes.append(axis)
    rules = heading.exclude if isinstance(heading.exclude, list) else [heading.exclude]
    matrix = Matrix(axes, [spelling.keys(rule) for rule in rules], heading.expand == "pairwise")
    for rule in matrix.excluded:
        _check_rule(rule, axes, entry)
    pairs = matrix.pairwise and len(axes) > 2
    limit = limits.PAIRS_PER_MATRIX if pairs else limits.CASES_PER_MATRIX
    if matrix.size > limit:
        what = "pairs of values" if pairs else "combinations"
        raise Problem(
            f"the matrix has {matrix.size:,} {what}, over the limit of {limit:,}", "matrix"
        )
    return matrix


def _axis(name: str, values: Any) -> list[Choice]:
    bundle = name.startswith("with")
    if not bundle and name not in Keys.model_fields:
        raise Problem(unknown("key", name, Keys.model_fields))
    if not isinstance(values, list) or not values:
        raise Problem(f"{name} needs a list of at least one value")
    choices: dict[str, Choice] = {}
    for number, value in enumerate(values, start=1):
        if bundle and not isinstance(value, dict):
            raise Problem(f"each value of {name} must be a mapping of keys that go together")
        keys = spelling.keys(value if bundle else {name: value})
        validate(Keys, keys, "a value")
        label = ",".join(f"{key}={_label(item, number)}" for key, item in keys.items())
        if label in choices and choices[label].keys == keys:
            raise Problem(f"{name} lists {label or 'a value'} twice")
        label += f"#{number}" if label in choices else ""
        choices[label] = Choice(keys, label)
    return list(choices.values())


def _label(value: Any, number: int, nested: bool = False) -> str:
    if isinstance(value, dict):
        text = "+".join(f"{key}.{_label(item, number)}" for key, item in value.items())
    elif isinstance(value, list):
        joint = "_" if nested else "+" if value and isinstance(value[0], str) else "x"
        text = joint.join(_label(item, number, nested=True) for item in value[:_LABEL])
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"#{number}" if len(text) > _LABEL else text or "none"


def _check_rule(rule: dict[str, Any], axes: list[list[Choice]], entry: Located) -> None:
    if not rule:
        raise Problem("exclude has an empty rule, which would match everything", "exclude")
    for key, wanted in rule.items():
        offered = [choice.keys for axis in axes for choice in axis]
        if not any(_matches({key: wanted}, keys) for keys in offered):
            text = f"exclude names {key}={wanted}, which the matrix does not list"
            raise Problem(text, line=line_of(entry, "exclude"))


def _matches(rule: dict[str, Any], keys: dict[str, Any]) -> bool:
    return all(key in keys and keys[key] == wanted for key, wanted in rule.items())


def _pairs(row: Row) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    return itertools.combinations(enumerate(row), 2)


def _covering(counts: list[int], usable: Callable[[Row, bool], bool]) -> list[Row]:
    """A covering array, and then further rows for the pairs that its unusable rows took along."""
    proposed = [tuple(row) for row in covertable.make([list(range(n)) for n in counts])]
    rows = [row for row in proposed if usable(row, True)]
    covered = {pair for row in rows for pair in _pairs(row)}
    rng = random.Random(0)
    for pair in dict.fromkeys(pair for row in proposed for pair in _pairs(row)):
        if pair not in covered:
            others = (row for row in _around(dict(pair), counts, rng) if usable(row, False))
            candidates = itertools.islice(others, 8)
            best = max(candidates, key=lambda row: len(set(_pairs(row)) - covered), default=None)
            if best is not None:
                rows.append(best)
                covered.update(_pairs(best))
    return sorted(rows)


def _around(fixed: dict[int, int], counts: list[int], rng: random.Random) -> Iterator[Row]:
    """Rows that hold a pair: all of them if there are few, else a sample."""
    options = [[fixed[axis]] if axis in fixed else range(n) for axis, n in enumerate(counts)]
    if math.prod(map(len, options)) <= _ATTEMPTS:
        yield from itertools.product(*options)
    else:
        for _ in range(_ATTEMPTS):
            # Of random's methods, only random() promises the same sequence in every Python.
            yield tuple(values[int(rng.random() * len(values))] for values in options)
