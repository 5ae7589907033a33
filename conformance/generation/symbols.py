"""Runs plain Python on unknown whole numbers, along every path that they can take.

So the features and the conditions are written once, and Z3 reasons about that same code.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import z3

T = TypeVar("T")
# Z3's own measure of effort for one question, which is the same on every machine.
_EFFORT = 400_000
# On some products it never counts its effort, so there is a limit of time too.
_MILLISECONDS = 2000
_MOST_OPEN = 10
_MOST_COUNTED = 64


class DeadEnd(Exception):
    """The current path leads to no answer."""


class Paths:
    """Where the code branches on an unknown, it follows the values at hand and notes the branch.
    `advance` then finds values that take the latest branch that is still open the other way."""

    def __init__(self) -> None:
        self._context = z3.Context()
        # For each branch of the current path: the way taken, and the ways still to be tried.
        self._branches: list[tuple[int, list[int]]] = []
        self._formulas: list[list[Any]] = []
        self._depth = 0
        self._bounds: dict[str, tuple[Any, int]] = {}
        self._model: Any = None
        # How many questions Z3 has left open. With each, a path may have been missed.
        self.open_questions = 0

    def unknown(self, name: str, least: int | None) -> "Unknown":
        """Until a branch says otherwise, it has its least value, or 0."""
        term = z3.Int(name, self._context)
        self._bounds[name] = term, least  # type: ignore[assignment]
        found = self._model[term] if self._model is not None else None
        return Unknown(self, term, (least or 0) if found is None else found.as_long())

    def choose(self, options: Sequence[T]) -> T:
        """A branch that no unknown decides."""
        truth = z3.BoolVal(True, self._context)
        return options[self._branch(0, [truth] * len(options))]

    def decide(self, formula: Any, holds: bool) -> bool:
        return not self._branch(int(not holds), [formula, z3.Not(formula)])

    def _branch(self, way: int, formulas: list[Any]) -> int:
        if self._depth == len(self._branches):
            self._branches.append((way, [n for n in range(len(formulas)) if n != way]))
            self._formulas.append(formulas)
        self._depth += 1
        return self._branches[self._depth - 1][0]

    def advance(self) -> bool:
        """Whether there is another path. The code is then to be run again from its start."""
        self._depth = 0
        while self._branches:
            _, others = self._branches.pop()
            if not others:
                self._formulas.pop()
                continue
            self._branches.append((others[0], others[1:]))
            if self._solve([]):
                return True
            if self.open_questions > _MOST_OPEN:
                break
        return False

    def shrink(self) -> None:
        """Makes the values at hand as small as the current path allows, roughly."""
        limits: list[Any] = []
        for term, _ in list(self._bounds.values()):
            for most in 1, 4, 16, 128:
                limit = z3.And(term <= most, term >= -most)
                if self._solve([*limits, limit]):
                    limits.append(limit)
                    break
        self._depth = 0

    def _solve(self, more: list[Any]) -> bool:
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set("rlimit", _EFFORT)
        solver.set("timeout", _MILLISECONDS)
        solver.add(
            *(ways[way] for (way, _), ways in zip(self._branches, self._formulas, strict=True))
        )
        solver.add(*more, *(term >= n for term, n in self._bounds.values() if n is not None))
        answer = solver.check()
        if answer == z3.sat:
            self._model = solver.model()
        self.open_questions += answer == z3.unknown and not more
        return bool(answer == z3.sat)


def _arithmetic(on_values: Callable[..., Any], on_terms: Callable[..., Any] | None = None) -> Any:
    def forward(one: "Unknown", other: Any) -> "Unknown":
        return Unknown(one.paths, *(f(*pair) for f, pair in _pairs(one, other, False)))

    def backward(one: "Unknown", other: Any) -> "Unknown":
        return Unknown(one.paths, *(f(*pair) for f, pair in _pairs(one, other, True)))

    def _pairs(one: "Unknown", other: Any, swapped: bool) -> list[Any]:
        term, value = (other.term, other.value) if isinstance(other, Unknown) else (int(other),) * 2
        way = -1 if swapped else 1
        return [
            (on_terms or on_values, (one.term, term)[::way]),
            (on_values, (one.value, value)[::way]),
        ]

    return forward, backward


def _comparison(compare: Callable[[Any, Any], Any]) -> Any:
    def method(one: "Unknown", other: Any) -> bool:
        if isinstance(other, Unknown):
            return one.paths.decide(compare(one.term, other.term), compare(one.value, other.value))
        if not isinstance(other, int):
            return bool(
                compare(one.value, other)
                if other in (math.inf, -math.inf)
                else compare is operator.ne
            )
        return one.paths.decide(compare(one.term, int(other)), compare(one.value, other))

    return method


class Unknown:
    """A whole number: a term for Z3, and its value on the current path. Divisors are positive."""

    def __init__(self, paths: Paths, term: Any, value: int) -> None:
        self.paths, self.term, self.value = paths, term, value

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, operator.truediv)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __neg__(self) -> "Unknown":
        return Unknown(self.paths, -self.term, -self.value)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        """All alike, so that a set compares them."""
        return 0

    def __index__(self) -> int:
        """Counts up, so that each value is a path of its own."""
        value = 0
        while self > value:
            value += 1
            if value > _MOST_COUNTED:
                self.paths.open_questions += 1
                raise DeadEnd
        return value
