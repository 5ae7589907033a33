"""Where an array's elements lie in a flat storage, as a case's `memory` asks."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple, Sequence

import numpy as np

from conformance.model.adapter import Array


class Placement(NamedTuple):
    """A view of a flat storage of `size` elements. Strides and offset count elements too."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    size: int

    def view(self, storage: Array) -> Array:
        strides = [stride * storage.itemsize for stride in self.strides]
        writeable = 0 not in strides
        view = self._strided(storage, strides)
        view.flags.writeable = writeable
        return view

    def write(self, storage: Array, array: Array) -> None:
        self._strided(storage, [stride * storage.itemsize for stride in self.strides])[...] = array

    def _strided(self, storage: Array, strides: Sequence[int]) -> Array:
        # Through a memoryview, so that views of the result keep that very array alive.
        raw = storage.view(np.uint8).data
        return np.ndarray(self.shape, storage.dtype, raw, self.offset * storage.itemsize, strides)

    def with_bands(self) -> Placement:
        """The same with a guard band at either end, which keeps the alignment to 64 bytes."""
        band = band_length(self.size)
        return self._replace(offset=self.offset + band, size=self.size + 2 * band)

    def store(self, array: Array) -> Array:
        return stored(array, self.strides, self.offset, self.size)


def band_length(size: int) -> int:
    """As long as the array, within limits, since an index is often off by a row or a plane."""
    return min(max(size, 256), 1 << 16) // 64 * 64


def stored(array: Array, strides: Sequence[int], offset: int, size: int) -> Array:
    """A flat storage, aligned to 64 bytes, that holds the array's elements amid NaN."""
    room = np.full(size + 64, np.nan, array.dtype)
    storage = room[-room.ctypes.data % 64 // array.itemsize :][:size]
    steps = [stride * array.itemsize for stride in strides]
    np.lib.stride_tricks.as_strided(storage[offset:], array.shape, steps)[...] = array
    return storage


@functools.lru_cache(maxsize=64)
def place(shape: tuple[int, ...], memory: str, axes: str, order: str, canonical: str) -> Placement:
    """The three strings name the same axes by letter: as the array has them, as they lie in memory
    from slowest to fastest, and in the canonical order in which a view is defined."""
    sizes = dict(zip(axes, shape))
    steps = dict.fromkeys(axes, 1)
    room = {letter: max(size, 1) for letter, size in sizes.items()}
    channel = canonical[:2][-1]
    if memory == "sliced":
        steps[canonical[-1]] = 2
        room[canonical[-1]] *= 2
    elif memory == "transposed":
        order = order.translate(str.maketrans(canonical[-2:], canonical[:-3:-1]))
    elif memory == "broadcast":
        steps[canonical[0]] = 0
        room[canonical[0]] = 1
    elif memory == "channel_slice":
        room[channel] += 3
    dense = {a: math.prod(room[faster] for faster in order[n + 1 :]) for n, a in enumerate(order)}
    strides = tuple(dense[letter] * steps[letter] for letter in axes)
    if not all(shape):
        return Placement(tuple(shape), strides, 0, 0)
    offset = {"offset": 1, "channel_slice": dense[channel]}.get(memory, 0)
    return Placement(tuple(shape), strides, offset, math.prod(room.values()) + (memory == "offset"))


def place_canonical(shape: Sequence[int], memory: str) -> Placement:
    letters = "abcdef"[: len(shape)]
    return place(tuple(shape), memory, letters, letters, letters)


def strided(memory: str, array: Array) -> Array:
    """A canonical array's values as that view. A script for a user's adapter imports this."""
    placement = place_canonical(array.shape, memory)
    return placement.view(placement.store(array))
