"""An array that is the outer product of one vector for each axis, and is never held whole."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple, Sequence

import numpy as np

from conformance.model.dtypes import carrier, decoded, encoded

if TYPE_CHECKING:
    from conformance.model.adapter import Array

# A slab of this many elements stays in the processor's cache.
_SLAB = 1 << 16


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

    def dense(self, dtype: str | None = None) -> Array:
        array = np.empty(self.shape, dtype or carrier(self.dtype))
        self.fill(array)
        return array

    def at(self, index: Sequence[int]) -> float:
        value = math.prod(float(vector[i]) for vector, i in zip(self.vectors, index))
        if self.offset is None:
            return value
        return value + float(np.broadcast_to(self.offset, self.shape)[tuple(index)])

    def fill(self, target: Array) -> None:
        """Write it into an array of any strides. One of uint16 gets the bits of bfloat16."""
        order = _memory_order(target)
        target = target.transpose(order)
        for index, values in self.transpose(order)._slabs():
            target[index] = _like(target, values)

    def mismatch(self, actual: Array, bound: float) -> Mismatch | None:
        order = _memory_order(actual)
        actual, back = actual.transpose(order), np.argsort(order)
        # Comparing bits is quicker than converting 16-bit numbers.
        bits = f"i{actual.itemsize}"
        found = None
        for index, values in self.transpose(order)._slabs():
            if bound < 1 and np.array_equal(
                actual[index].view(bits), _like(actual, values).view(bits)
            ):
                continue
            with np.errstate(invalid="ignore"):
                got = decoded(actual[index])
                wrong = ~(np.abs(got - values) <= bound)
            if wrong.any():
                found = _joined(found, _mismatch(index, wrong, got, values))
        if not found:
            return None
        first, low, high = ([int(i[a]) for a in back] for i in (found.first, found.low, found.high))
        return found._replace(first=first, low=low, high=high)

    def _slabs(self) -> Iterator[tuple[tuple[Any, ...], Array]]:
        """Each has one index on the first axes, a range on the next, and all of the rest."""
        if not self.size:
            return
        shape = self.shape
        exact: Any = np.float32 if self.peak <= 1 << 24 else np.float64
        split = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= _SLAB)
        inner = functools.reduce(np.multiply.outer, self.vectors[split + 1 :], np.ones(()))
        inner = np.asarray(inner, exact)
        rows = _SLAB // inner.size
        offset = None if self.offset is None else np.broadcast_to(self.offset.astype(exact), shape)
        # Adding 0 turns -0 into the 0 that a sum gives.
        has_zeros = not all(vector.all() for vector in self.vectors)
        for lead in np.ndindex(*shape[:split]):
            factor = exact(math.prod(float(vector[i]) for vector, i in zip(self.vectors, lead)))
            for start in range(0, shape[split], rows):
                index = (*lead, slice(start, start + rows))
                column = self.vectors[split][index[-1]].astype(exact) * factor
                values = np.multiply.outer(column, inner)
                if offset is not None or has_zeros:
                    values += exact(0) if offset is None else offset[index]
                yield index, values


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


def _joined(earlier: Mismatch | None, later: Mismatch) -> Mismatch:
    if not earlier:
        return later
    return earlier._replace(
        wrong=earlier.wrong + later.wrong,
        nans=earlier.nans + later.nans,
        low=list(map(min, earlier.low, later.low)),
        high=list(map(max, earlier.high, later.high)),
    )
