"""Guard bands round the buffers of one call, and what the call has done to them."""

from __future__ import annotations

import math
import weakref
from typing import TYPE_CHECKING, Any, Callable, Collection, NamedTuple

import numpy as np

from conformance.model.dtypes import poison
from conformance.model.replies import FRESH
from conformance.worker.views import Placement

if TYPE_CHECKING:
    from conformance.model.adapter import Array


class Guard(NamedTuple):
    """`bits` reads a storage as integers. All that lie outside the placement are `pattern`."""

    name: str
    placement: Placement
    pattern: int
    bits: Callable[[], Array]

    def trespass(self) -> str | None:
        bits, (shape, strides, start, _) = self.bits(), self.placement
        end = start + sum((size - 1) * stride for size, stride in zip(shape, strides)) + 1
        changed = bits[:start] != self.pattern, bits[end:] != self.pattern
        before, after = (band.nonzero()[0] for band in changed)
        if before.size:
            return f"wrote {_reach(start - before[::-1])} before the start of {self.name}"
        if after.size:
            return f"wrote {_reach(after + 1)} past the end of {self.name}"
        if end - start > math.prod(shape):
            gaps = bits != self.pattern
            np.lib.stride_tricks.as_strided(gaps[start:], shape, strides)[...] = False
            if gaps.any():
                offset = int(gaps.argmax()) - start
                return f"wrote between the elements of {self.name}, at the offset {offset}"
        return None


def _reach(distances: Array) -> str:
    if len(distances) == 1:
        return f"1 element, {distances[0]}"
    return f"{len(distances)} elements, {distances[0]} to {distances[-1]}"


class Arena:
    """The guarded buffers of one adapter."""

    def __init__(self) -> None:
        self._unpoisoned: Collection[str] = ()
        self._guards: list[tuple[Guard, Callable[[], Any]]] = []

    def begin(self, unpoisoned: Collection[str]) -> None:
        """Start a call. Scratch space that the adapter has kept stays under guard."""
        self._unpoisoned = unpoisoned
        self._guards = [(guard, owner) for guard, owner in self._guards if owner() is not None]

    def pattern(self, buffer: str, dtype: str) -> int:
        """The bits with which to fill the bands of an operand, by its role, or of FRESH memory."""
        return 0 if buffer in self._unpoisoned else poison(dtype)

    def watch(self, guard: Guard, owner: Any = None) -> None:
        """A guard lasts for this call, or as long as its owner does."""
        self._guards.append((guard, weakref.ref(owner) if owner is not None else _nobody))

    def storage(self, role: str, dtype: Any, placement: Placement) -> Array:
        """A flat array of the pattern, aligned to 64 bytes."""
        dtype = np.dtype(dtype)
        room = np.full(placement.size + 64, self.pattern(role, dtype.name), f"i{dtype.itemsize}")
        aligned: Array = room[-room.ctypes.data % 64 // dtype.itemsize :].view(dtype)
        return aligned[: placement.size]

    def filled(self, role: str, array: Array, placement: Placement) -> Array:
        """Such a storage that holds the array."""
        storage = self.storage(role, array.dtype, placement)
        placement.write(storage, array)
        return storage

    def watch_array(self, role: str, storage: Array, placement: Placement) -> Array:
        """Guard a storage, and give the view of it."""
        view, bits = placement.view(storage), storage.view(f"i{storage.itemsize}")
        pattern = self.pattern(role, storage.dtype.name)
        guard = Guard(buffer_name(role, placement), placement, pattern, lambda: bits)
        self.watch(guard, view if role == FRESH else None)
        return view

    def place(self, role: str, array: Array, placement: Placement) -> Array:
        """A copy of the array that lies as the placement says, between guard bands."""
        if not array.size:
            return array.copy()
        placement = placement.with_bands()
        return self.watch_array(role, self.filled(role, array, placement), placement)

    def trespasses(self) -> list[str]:
        """End a call. A broken guard is dropped, so that it accuses no later one."""
        found = [(guard, owner, guard.trespass()) for guard, owner in self._guards]
        self._guards = [(g, owner) for g, owner, text in found if not text and owner is not _nobody]
        return [text for _, _, text in found if text]


def buffer_name(role: str, placement: Placement) -> str:
    return f"a {list(placement.shape)} buffer that it allocated" if role == FRESH else f"the {role}"


def _nobody() -> None:
    return None
