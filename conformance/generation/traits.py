"""The ways in which the generator tells cases apart. A trait is one answer to one of them."""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.spec.features import FEATURES, usual_form


class Question(NamedTuple):
    """An answer of None is no trait."""

    name: str
    answer: Callable[[Any], Hashable]
    # How much its traits count in triples. Libraries choose a kernel by those that have 2.
    weight: int = 1


def _value(name: str, weight: int = 1) -> Question:
    return Question(name, FEATURES[name].of, weight)


def _axes(name: str, most: int, weight: int) -> Question:
    def answer(case: Any) -> Hashable:
        values = getattr(case.conv, name)
        if len(set(values)) == 1:
            return min(values[0], most)
        return "wider" if values[-1] == max(values) else "taller"

    return Question(name, answer, weight)


def _size(name: str, read: Callable[[Any], int], *thresholds: int) -> Iterator[Question]:
    """A large size has the traits of all the thresholds below it, as a fault that needs one of
    them shows there too."""
    yield Question(name, lambda case: _fit_in_vectors(read(case)))
    yield Question(f"{name} modulo 4", lambda case: read(case) % 4 if read(case) > 8 else None)
    for n in thresholds:
        yield Question(f"{name} > {n}", lambda case, n=n: read(case) > n or None)  # type: ignore[misc]


def _fit_in_vectors(size: int) -> str:
    return "one" if size == 1 else "few" if size < 8 else "tail" if size % 8 else "whole"


def _grouping(case: Any) -> str:
    conv = case.conv
    if conv.depthwise:
        return "depthwise" if conv.out_channels == conv.groups else "multiplied"
    return "none" if conv.groups == 1 else "grouped"


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _sequences(case: Any) -> Hashable:
    lengths = case.conv.sequences
    if not lengths:
        return None
    return "one" if 1 in lengths else "short" if min(lengths) < case.conv.history else "long"


def _of_split(name: str, has: Callable[[Any], bool]) -> Question:
    return Question(
        name, lambda case: (case.conv.split and has(FEATURES[name].of(case))) or None, 2
    )


def _further(name: str) -> Question:
    return Question(f"check {name}", lambda case: name in case.checks or None, 0)


def _view(role: str, weight: int) -> Question:
    def answer(case: Any) -> Hashable:
        view = case.conv.memory.get(role, "contiguous")
        return None if view == "contiguous" else view

    return Question(f"{role} view", answer, weight)


# These alone count for a case that leaves a gradient out, or that may be refused.
DISPATCH = [
    _value("rank", 2),
    _value("op", 2),
    _axes("kernel", 5, 2),
    _axes("stride", 3, 2),
    Question("groups", _grouping, 2),
    _value("layout", 2),
    _value("dtype", 2),
    Question(
        "wrt", lambda case: tuple(r for r in case.conv.wrt if r != "bias") or case.conv.wrt, 0
    ),
    *(_further(name) for name in FEATURES["checks"].words if name not in DEFAULT_CHECKS),
]
QUESTIONS = [
    *DISPATCH,
    _axes("dilation", 2, 1),
    _value("padding_style"),
    _value("padding_mode"),
    _value("bias"),
    Question("usual layer", usual_form, 2),
    Question("output padding", lambda case: any(case.conv.output_padding) or None),
    Question("equal channels", lambda c: c.conv.in_channels == c.conv.out_channels > 1 or None),
    Question("overlap", lambda case: _sign(FEATURES["overlap"].of(case)[-1])),
    Question("slack", lambda case: _sign(max(FEATURES["slack"].of(case)))),
    Question("long kernel", lambda case: max(case.conv.kernel) > 6 or None),
    Question("many groups", lambda case: case.conv.groups > 16 or None),
    Question("plane", lambda case: math.prod(case.conv.output) > 256 or None),
    Question("long sum", lambda case: case.term_counts["output"] > 512 or None),
    Question("many windows", lambda case: case.term_counts["kernel"] > 2048 or None),
    *_size("batch", lambda case: case.conv.batch, 4, 16, 64),
    *_size("in_channels", lambda case: case.conv.in_channels, 16, 48, 128),
    *_size("out_channels", lambda case: case.conv.out_channels, 16, 48, 128),
    *_size("width", lambda case: case.conv.output[-1], 16, 64),
    Question("height", lambda c: (c.conv.rank > 1 and c.conv.output[-2] > 12) or None),
    Question("kernel_layout", lambda c: c.conv.kernel_layout.replace("D", "").replace("H", ""), 0),
    *(_view(role, int(role == "input")) for role in FEATURES["memory"].roles),
    *(_value(name, 0) for name in ("activation", "residual", "batch_norm", "autocast")),
    *(_value(name, 0) for name in ("separate_padding", "magnitude", "after")),
    Question("changed", lambda c: next((k for one in c.after for k in c.changes_in(one)), None), 0),
    Question("sequences", _sequences),
    Question("split", lambda c: c.conv.split and c.conv.split[-1], 2),
    Question("devices", lambda c: c.conv.devices, 2),
    *(_of_split(name, bool) for name in ("uneven_parts", "straddling_groups", "part_remainder")),
    _of_split("halo_excess", lambda excess: excess < 0),
    Question("state", lambda c: _sign(c.conv.input[0] - c.conv.history) if c.conv.state else None),
]


def idle_traits(case: Any) -> list[Hashable]:
    """Where nothing is computed, only the sort of request counts, with one thing at a time."""
    conv = case.conv
    sort = case.expect, case.empty, conv.transposed
    steps = min(*conv.stride, 2), FEATURES["negative_axes"].of(case) > 0
    bias = case.bias and case.bias_size != conv.out_channels
    things = conv.groups > 1, steps, min(*conv.dilation, 2), bias
    return [(sort, *thing) for thing in enumerate(things)]
