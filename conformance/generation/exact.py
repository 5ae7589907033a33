"""Decides whether any case meets a query, by running its tests on unknown sizes."""

from typing import Any, get_args

from conformance.errors import GaveUp
from conformance.generation.choices import CHOICES
from conformance.generation.draft import Draft, Undecided
from conformance.generation.search import RULES, Query, has_samples, has_values
from conformance.generation.symbols import DeadEnd, Paths, Unknown
from conformance.model.geometry import SIZE_KEEPING
from conformance.spec.keys import PaddingName
from conformance.spec.neighbours import is_causal

_MOST_PATHS = 1500
_PER_AXIS = {"kernel": 1, "stride": 1, "dilation": 1, "input": 1}
_COUNTS = {"groups": 1, "in_channels_per_group": 1, "out_channels_per_group": 1, "batch": 0}
_CHOICES = {choice.name: choice for choice in CHOICES}
_GEOMETRY = {"rank", "op", "padding_mode", "padding", "output_padding", "separate_padding"}
_SIZES = {*_GEOMETRY, "sequences", "split", "devices", *_PER_AXIS, *_COUNTS}


def exact_sizes(query: Query, share: float) -> dict[str, Any] | None:
    """Small values for the sizes that the query depends on, or None if no case meets it.
    Raises GaveUp after that share of the most effort."""
    paths = Paths()
    values = [] if query.may_be_empty else [has_values]
    tests = [*(entry.test for entry in query.entries), *RULES, *values]
    for _ in range(int(_MOST_PATHS * share)):
        draft = _UnknownDraft(query, paths)
        if _meets(draft, tests):
            paths.shrink()
            _meets(draft := _UnknownDraft(query, paths), tests)
            return {name: _known(value) for name, value in draft.values.items() if name in _SIZES}
        if not paths.advance():
            if not paths.open_questions:
                return None
            break
    raise GaveUp


def _meets(draft: "_UnknownDraft", tests: list[Any]) -> bool:
    try:
        return all(test(draft) for test in tests) and (
            draft.query.may_be_empty or "batch" not in draft.values or has_samples(draft)
        )
    except DeadEnd:
        return False


class _UnknownDraft(Draft):
    """A key gets its value when it is first read: unknowns for a size, and else each in turn."""

    def __init__(self, query: Query, paths: Paths) -> None:
        super().__init__(query.hints, query.fixed)
        self.query, self.pinned, self._paths = query, query.fixed, paths

    def __getattr__(self, name: str) -> Any:
        if name not in self.values:
            if name not in _CHOICES:
                raise Undecided(name)
            self.values[name] = self._made(name)
        return self.values[name]

    def _made(self, name: str) -> Any:
        paths = self._paths

        def axes(label: str, least: int | None) -> tuple[Unknown, ...]:
            return tuple(paths.unknown(f"{label} {axis}", least) for axis in range(self.rank))

        def amounts() -> Any:
            return tuple(
                zip(axes(f"{name} before", None), axes(f"{name} after", None), strict=True)
            )

        if name in _COUNTS:
            return paths.unknown(name, _COUNTS[name])
        if name in _PER_AXIS:
            return axes(name, _PER_AXIS[name])
        if name == "rank":
            return paths.choose([1, 2, 3])
        if name == "op":
            return paths.choose(["conv", "conv_transpose"])
        if name == "padding":
            return paths.choose([None, *get_args(PaddingName)]) or amounts()
        if name == "output_padding":
            free = self.transposed and self.padding_name not in SIZE_KEEPING
            return axes(name, 0) if free else (0,) * self.rank
        if name == "separate_padding":
            return self._separate(amounts()) if paths.choose([False, True]) else None
        if name == "sequences":
            return self._sequences(paths.choose([0, 1, 2]))
        choice = _CHOICES[name]
        return paths.choose([*(choice.plain(self) if choice.plain else ()), *choice.values(self)])

    def _separate(self, amounts: Any) -> Any:
        axes = zip(self.input, amounts, strict=True)
        if any(n + min(a, 0) + min(b, 0) < 1 for n, (a, b) in axes) or not any(map(any, amounts)):
            raise DeadEnd
        return amounts

    def _sequences(self, count: int) -> Any:
        if not count:
            return None
        lengths = tuple(self._paths.unknown(f"sequence {n}", 1) for n in range(count))
        if not is_causal(self) or sum(lengths) != self.input[0]:
            raise DeadEnd
        return lengths


def _known(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_known, value))
    return value.value if isinstance(value, Unknown) else value
