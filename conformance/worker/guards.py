"""Guard bands round the buffers of one call, and what the call has done to them."""

from __future__ import annotations

import math
import threading
import weakref
from typing import Any, Callable, Collection, NamedTuple, Protocol

import numpy as np

from conformance.model.adapter import Array
from conformance.model.dtypes import carrier, decoded, poison, stored_type
from conformance.model.outer import Outer
from conformance.model.replies import FRESH, Access
from conformance.worker.views import Placement


class Watched(Protocol):
    def stray_access(self) -> Access | None:
        """What has been done outside a buffer, if anything."""


class Guard(NamedTuple):
    """`bits` reads part of a storage as integers. All outside the placement are `pattern`."""

    name: str
    placement: Placement
    pattern: int
    bits: Callable[[slice], Array]

    def stray_access(self) -> Access | None:
        shape, strides, start, _ = self.placement
        end = start + sum((size - 1) * stride for size, stride in zip(shape, strides)) + 1
        bands = slice(start), slice(end, None)
        before, after = ((self.bits(band) != self.pattern).nonzero()[0] for band in bands)
        if before.size:
            where = f"{_reach(start - before[::-1])} before the start"
            return Access("wrote", f"{where} of {self.name}")
        if after.size:
            return Access("wrote", f"{_reach(after + 1)} past the end of {self.name}")
        if end - start > math.prod(shape):
            gaps = self.bits(slice(start, end)) != self.pattern
            np.lib.stride_tricks.as_strided(gaps, shape, strides)[...] = False
            if gaps.any():
                where = f"between the elements of {self.name}, at the offset {gaps.argmax()}"
                return Access("wrote", where)
        return None


def _reach(distances: Array) -> str:
    if len(distances) == 1:
        return f"1 element, {distances[0]}"
    return f"{len(distances)} elements, {distances[0]} to {distances[-1]}"


class Arena:
    """The guarded buffers of one adapter."""

    def __init__(self) -> None:
        self._unpoisoned: Collection[str] = ()
        self._guards: list[tuple[Watched, Callable[[], Any]]] = []
        # Threads that were there before the adapter, and so are not its own.
        self.bystanders = set(threading.enumerate()) - {threading.current_thread()}
        # Which of the adapter's `_variants` this call is.
        self.variant = 0
        # Whether its arrays may be too large to copy.
        self.lean = False
        # Whether it must give the same bits every time.
        self.deterministic = False
        # What else happens round this call, and its inference mode. See model/usages.py.
        self.usage = self.mode = ""
        # Whether, under autocast, its output may stay in float32.
        self.may_keep_float32 = False
        # Whether the call is made only to see which code runs.
        self.is_probe = False
        # From which a layer that derives its kernel draws its parameters.
        self.parameter_seed = 0
        # The roles of the arguments whose values this call has changed.
        self.changed: list[str] = []
        # By their places in `conv.wrt`, the operands to which no gradient leads back.
        self.cut: list[int] = []
        # Of a split convolution: the results as other devices hold them.
        self.copies: list[list[Any]] = []
        # If this process is one of several ranks: its number, and the file by which they meet.
        self.rank: tuple[int, str] | None = None

    def begin(self, unpoisoned: Collection[str], variant: int = 0, lean: bool = False) -> None:
        """Start a call. Scratch space that the adapter has kept stays under guard."""
        self._unpoisoned, self.variant, self.lean = unpoisoned, variant, lean
        self.changed, self.cut, self.usage, self.mode = [], [], "", ""
        self.copies = []
        self._guards = [(guard, owner) for guard, owner in self._guards if owner() is not None]

    def pattern(self, buffer: str, dtype: str) -> int:
        """The bits with which to fill the bands of an operand, by its role, or of FRESH memory."""
        return 0 if buffer in self._unpoisoned else poison(dtype)

    def watch(self, guard: Watched, owner: Any = None) -> None:
        """A guard lasts for this call, or as long as its owner does."""
        self._guards.append((guard, weakref.ref(owner) if owner is not None else _nobody))

    def storage(self, role: str, dtype: Any, placement: Placement) -> Array:
        """A flat array of the pattern, aligned to 64 bytes."""
        storage = _aligned(placement.size, dtype)
        storage.view(f"i{storage.itemsize}")[:] = self.pattern(role, storage.dtype.name)
        return storage

    def filled(
        self, role: str, array: Array | Outer, placement: Placement, dtype: Any = None
    ) -> Array:
        """Such a storage that holds the array. An outer product lies densely, as `dtype`."""
        if not isinstance(array, Outer):
            storage = self.storage(role, array.dtype, placement)
            placement.write(storage, array)
            return storage
        storage = _aligned(placement.size, dtype or carrier(array.dtype))
        bits, start = storage.view(f"i{storage.itemsize}"), placement.offset
        bits[:start] = bits[start + array.size :] = self.pattern(role, storage.dtype.name)
        array.fill(placement.view(storage.view(stored_type(storage.dtype.name))))
        return storage

    def watch_array(self, role: str, storage: Array, placement: Placement) -> Array:
        """Guard a storage, and give the view of it."""
        view, bits = placement.view(storage), storage.view(f"i{storage.itemsize}")
        pattern = self.pattern(role, storage.dtype.name)
        guard = Guard(buffer_name(role, placement), placement, pattern, bits.__getitem__)
        self.watch(guard, view if role == FRESH else None)
        return view

    def place(
        self, role: str, array: Array | Outer, placement: Placement, dtype: Any = None
    ) -> Array:
        """A copy of the array that lies as the placement says, between guard bands."""
        if not (array.size or isinstance(array, Outer)):
            return np.array(array)
        placement = placement.with_bands()
        return self.watch_array(role, self.filled(role, array, placement, dtype), placement)

    def out_of_bounds(self) -> list[Access]:
        """End a call. A broken guard is dropped, so that it accuses no later one."""
        found = [(guard, owner, guard.stray_access()) for guard, owner in self._guards]
        self._guards = [(g, owner) for g, owner, text in found if not text and owner is not _nobody]
        return [text for _, _, text in found if text]


def has_changed(before: Array | Outer, after: Array) -> bool:
    """`after` may hold bfloat16 in any of its forms."""
    if after.shape != before.shape:
        return True
    stored = after.view(stored_type(after.dtype.name))
    if isinstance(before, Outer):
        return bool(before.mismatch(stored, 0))
    values = decoded(stored)
    return not (np.array_equal(before, values) or np.array_equal(before, values, equal_nan=True))


def _aligned(size: int, dtype: Any) -> Array:
    room = np.empty(size + 64, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]


def buffer_name(role: str, placement: Placement) -> str:
    return f"a {list(placement.shape)} buffer that it allocated" if role == FRESH else f"the {role}"


def _nobody() -> None:
    return None
