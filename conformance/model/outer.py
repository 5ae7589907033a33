"""An array that is the outer product of one vector for each axis, and is never held whole."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from conformance.model.activations import Bound
from conformance.model.adapter import Array
from conformance.model.dtypes import carrier, decoded, encoded

# A slab of this many elements stays in the processor's cache.
_SLAB = 1 << 16
_KEPT = 16


class Mismatch(NamedTuple):
    """How an array differs from an outer product. Indices are in the product's own axes."""

    wrong: int
    nans: int
    # The first wrong element in memory, and its two values.
    first: Sequence[int]
    got: float
    expected: float
    # On each axis, the least and the greatest index of a wrong element.
    low: Sequence[int]
    high: Sequence[int]


@dataclass(frozen=True)
class Outer:
    vectors: Sequence[Array]
    dtype: str
    # What is added to the product, such as a bias. It has all the axes, most of size 1.
    offset: Array | None = None
    # What is applied to that sum. A bound is then a share of 1 plus the size of each value.
    activation: Bound | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.vectors))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def peak(self) -> float:
        """No element is larger than this."""
        peaks = [max(float(v.max(initial=0)), -float(v.min(initial=0))) for v in self.vectors]
        return math.prod(peaks) + (0 if self.offset is None else float(np.abs(self.offset).max()))

    def transpose(self, order: Sequence[int]) -> Outer:
        offset = None if self.offset is None else self.offset.transpose(order)
        return replace(self, vectors=[self.vectors[axis] for axis in order], offset=offset)

    def reshape(self, shape: Sequence[int]) -> Any:
        return self if tuple(shape) == self.shape else self.dense().reshape(shape)

    def astype(self, dtype: str) -> Outer:
        """It gets its dtype where it is built."""
        return self

    def dense(self, dtype: str | None = None) -> Array:
        array = np.empty(self.shape, dtype or carrier(self.dtype))
        self.fill(array)
        return array

    def at(self, index: Sequence[int]) -> float:
        value = math.prod(float(vector[i]) for vector, i in zip(self.vectors, index))
        if self.offset is not None:
            value += float(np.broadcast_to(self.offset, self.shape)[tuple(index)])
        return float(self.activation(np.array(value))) if self.activation else value

    def allowed(self, bound: float, values: Any) -> Any:
        return bound * (1 + np.abs(values)) if self.activation else bound

    def fill(self, target: Array) -> None:
        """Write it into an array of any strides. One of uint16 gets the bits of bfloat16."""
        order = _memory_order(target)
        target = target.transpose(order)
        for index, _, stored in self.transpose(order)._slabs(target):
            target[index] = stored

    def mismatch(self, actual: Array, bound: float) -> Mismatch | None:
        order = _memory_order(actual)
        actual, back = actual.transpose(order), np.argsort(order)
        # Comparing bits is quicker than converting 16-bit numbers.
        bits = f"i{actual.itemsize}"
        found = None
        for index, values, stored in self.transpose(order)._slabs(actual):
            if bound < 1 and (actual[index].view(bits) == stored.view(bits)).all():
                continue
            with np.errstate(invalid="ignore"):
                got = decoded(actual[index])
                wrong = ~(np.abs(got - values) <= self.allowed(bound, values))
            if wrong.any():
                found = _joined(found, _mismatch(index, wrong, got, values))
        if not found:
            return None
        first, low, high = ([int(i[a]) for a in back] for i in (found.first, found.low, found.high))
        return found._replace(first=first, low=low, high=high)

    def _slabs(self, like: Array) -> Iterator[tuple[tuple[Any, ...], Array, Array]]:
        """Each has one index on the first axes, a range on the next, and all of the rest. It comes
        with its exact values, and with those in the type of `like`."""
        if not self.size:
            return
        shape = self.shape
        exact: Any = np.float32 if self.peak <= 1 << 24 else np.float64
        split = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= _SLAB)
        inner = functools.reduce(np.multiply.outer, self.vectors[split + 1 :], np.ones(()))
        inner = np.asarray(inner, exact)
        rows = _SLAB // inner.size
        offset = np.zeros([1] * len(shape)) if self.offset is None else self.offset
        varying = [size > 1 for size in offset.shape[:split]]
        offsets: Any = np.broadcast_to(offset.astype(exact), shape)

        # Most slabs differ only in sign, so the range changes slowest and a few are kept.
        @functools.lru_cache(maxsize=_KEPT)
        def slab(factor: float, lead: tuple[int, ...], start: int) -> tuple[Array, Array]:
            column = self.vectors[split][start : start + rows].astype(exact) * exact(factor)
            values = np.multiply.outer(column, inner)
            # Adding even 0 turns -0 into the 0 that a sum gives.
            values += offsets[(*lead, slice(start, start + rows))]
            values = self.activation(values) if self.activation else values
            return values, _like(like, values)

        for start in range(0, shape[split], rows):
            for lead in np.ndindex(*shape[:split]):
                factor = math.prod(float(vector[i]) for vector, i in zip(self.vectors, lead))
                of_offset = tuple(i * varies for i, varies in zip(lead, varying))
                yield ((*lead, slice(start, start + rows)), *slab(factor, of_offset, start))


def _memory_order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _like(array: Array, values: Array) -> Array:
    return encoded(values, "bfloat16" if array.dtype == np.uint16 else array.dtype.name)


def _mismatch(index: tuple[Any, ...], wrong: Array, got: Array, expected: Array) -> Mismatch:
    def whole(local: Sequence[Any]) -> list[int]:
        return [*index[:-1], index[-1].start + local[0], *local[1:]]

    axes = range(wrong.ndim)
    hits = [np.flatnonzero(wrong.any(tuple(a for a in axes if a != axis))) for axis in axes]
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    return Mismatch(
        int(np.count_nonzero(wrong)),
        int(np.count_nonzero(np.isnan(got))),
        whole(at),
        float(got[at]),
        float(expected[at]),
        whole([hit[0] for hit in hits]),
        whole([hit[-1] for hit in hits]),
    )


def _joined(one: Mismatch | None, other: Mismatch) -> Mismatch:
    if not one:
        return other
    return min(one, other, key=lambda mismatch: list(mismatch.first))._replace(
        wrong=one.wrong + other.wrong,
        nans=one.nans + other.nans,
        low=list(map(min, one.low, other.low)),
        high=list(map(max, one.high, other.high)),
    )
