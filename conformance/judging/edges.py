"""Says where a large result begins to be wrong, and which power of two that is."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from conformance.judging.compare import Comparison
from conformance.judging.location import axis_word
from conformance.judging.records import CheckRecord
from conformance.model.computation import Computation
from conformance.model.dtypes import DTYPES
from conformance.model.geometry import spans
from conformance.model.layouts import Layouts, spatial_letters
from conformance.model.outer import Mismatch
from conformance.model.roles import base

# Where float16 stops holding every integer, where integers of 16 bits wrap, and the same for 32.
_POWERS = (11, 15, 16, 24, 31, 32)
_NAMED = 3
_SAMPLES = 8


class Summary(NamedTuple):
    """What comes back of a result that was compared where the kernel runs."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    mismatch: Mismatch | None


class SeparableComparison(Comparison):
    """`expected` is an outer product, `actual` a summary, and `bound` one number."""

    expected: Any
    actual: Any
    bound: float
    is_whole = False
    worst = 0.0, 0.0

    @property
    def passed(self) -> bool:
        return not (self.flaw or self.actual.mismatch)

    def samples(self) -> dict[tuple[int, ...], tuple[float, float]]:
        """A few in a row, from the first wrong one on."""
        mismatch = self.actual and self.actual.mismatch
        *others, last = mismatch.first if mismatch else [0] * len(self.expected.shape)
        row = [(*others, n) for n in range(last, self.expected.shape[-1])[:_SAMPLES]]
        values = {index: self.expected.at(index) + 0.0 for index in row}
        return {i: (value, self.expected.allowed(self.bound, value)) for i, value in values.items()}

    def record(self) -> CheckRecord:
        if self.passed or self.flaw:
            return super().record()
        return _mismatch_record(self.case, self.role, self.actual.mismatch)


def _mismatch_record(case: Computation, role: str, found: Mismatch) -> CheckRecord:
    layouts, size = Layouts.of(case.conv), math.prod(case.shape(role))
    at = found.first if "M" in layouts.letters(role) else layouts.shape(role, found.first)
    parts = [_beginning(case, role, found) or crossed(case)]
    if found.nans:
        parts.append(f"{found.nans:,} are NaN, as when left unwritten or read from outside")
    return CheckRecord(
        verdict="fail",
        kind="edge",
        detail=f"{found.wrong} of {size} elements; at [{','.join(map(str, at))}] "
        f"got {found.got:.9g}, expected {found.expected + 0.0:.9g}",
        diagnosis="; ".join(filter(None, parts)) or None,
        data="separable",
        wrong=found.wrong,
        elements=size,
    )


def _beginning(case: Computation, role: str, found: Mismatch) -> str:
    letters = Layouts.canonical_for(case.conv).letters(role)
    late = [axis for axis, low in enumerate(found.low) if low]
    edges = {axis: _edge_near(case, role, axis, found.low[axis]) for axis in late}
    for axis in sorted(late, key=lambda axis: not edges[axis])[:1]:
        right = f"right up to {axis_word(letters[axis])} {found.low[axis] - 1:,}"
        return "; ".join(filter(None, [right, edges[axis] or crossed(case)]))
    return ""


def _edge_near(case: Computation, role: str, axis: int, index: int) -> str:
    """An index may wrap in the result, in the array under its windows, or as a group's number."""
    conv, places, slack = case.conv, {"": float(index)}, 1
    if axis >= 2:
        stride = conv.stride[axis - 2]
        slack = spans(conv)[axis - 2] + stride + max(map(abs, conv.padding[axis - 2]))
        other = "input" if base(role) == "output" else "output"
        narrow = (base(role) == "output") != conv.transposed
        places[f" in the {other}"] = index * stride if narrow else index / stride
    elif conv.groups > 1 and axis == (base(role) in ("input", "output")):
        places[" in the groups"] = index * conv.groups // case.shape(role)[axis]
    for where, place in places.items():
        power = round(math.log2(max(place, 1)))
        if power >= 7 and abs(place - 2**power) <= slack:
            return f"that is the edge 2^{power}{where}"
    is_sample = axis == 0 and base(role) in ("input", "output")
    return _edge_inside(case, index) if is_sample else ""


def _edge_inside(case: Computation, sample: int) -> str:
    """An offset of 32 bits wraps somewhere inside a sample."""
    units = {"elements": 1, "bytes": DTYPES[case.conv.dtype].itemsize}
    for role, unit, power in itertools.product(("input", "output"), units, (31, 32)):
        each = math.prod(case.shape(role)[1:]) * units[unit]
        if sample * each <= 2**power < (sample + 1) * each:
            return f"the next holds the edge 2^{power} {unit} in the {role}"
    return ""


def crossed(case: Computation) -> str:
    """The edges that the case passes by the least."""
    passed = [
        (size / 2**power, f"2^{power} {name}")
        for name, size in _quantities(case)
        for power in _POWERS
        if 2**power < size < 2 ** (power + 1) and (power > 24 or " in the " not in name)
    ]
    named = [text for _, text in sorted(passed, key=lambda pair: pair[0])[:_NAMED]]
    return f"the case passes {', '.join(named)}" if named else ""


def _quantities(case: Computation) -> Iterator[tuple[str, int]]:
    conv = case.conv
    yield "samples", conv.batch
    yield "groups", conv.groups
    yield "input channels", conv.in_channels
    yield "output channels", conv.out_channels
    for letter, *sizes in zip(
        spatial_letters(conv.rank), conv.input, conv.output, conv.kernel, strict=True
    ):
        yield f"along {letter}", max(sizes)
    if conv.rank > 1:
        yield "output positions", math.prod(conv.output)
    counts = {role: math.prod(case.shape(role)) for role in ("input", "output", "kernel")}
    if conv.batch > 1:
        counts |= {
            f"{role} of one sample": counts[role] // conv.batch for role in ("input", "output")
        }
    counts["unfolded input"] = case.unfolded
    for name, count in counts.items():
        yield f"elements in the {name}", count
        yield f"bytes in the {name}", count * DTYPES[conv.dtype].itemsize
