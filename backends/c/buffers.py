"""The base of the adapters that hand raw memory to a C function."""

from __future__ import annotations

import contextlib
import math
import re
import sys
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from conformance import Adapter, Conv, Unsupported
from conformance.model.adapter import Array, Inexpressible
from conformance.model.dtypes import DTYPES, decoded, encoded, stored_type
from conformance.model.layouts import Layouts
from conformance.model.outer import Outer
from conformance.model.replies import FRESH
from conformance.worker.guard_pages import Pages, trapping
from conformance.worker.guards import Guard
from conformance.worker.service import arena_of
from conformance.worker.views import place_canonical

from ..base.calls import require_known_options

_HAS_PAGES = sys.platform == "linux"


class BufferAdapter(Adapter):
    """We own every buffer of a call. Without guard pages, each lies between guard bands."""

    option_names: tuple[str, ...] = ()
    # The least alignment of a buffer, in bytes.
    alignment = 1

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        require_known_options(self, self.option_names)
        self._pages: list[Pages] = []

    def layouts(self, conv: Conv) -> Layouts:
        raise NotImplementedError

    def at_end(self) -> bool:
        """Whether this call's buffers touch a guard page with their end, or with their start."""
        return True

    @contextlib.contextmanager
    def calling(self, conv: Conv) -> Iterator[None]:
        """Buffers are made, and the C function is called, inside this."""
        if conv.padding_mode != "zeros":
            raise Inexpressible("the C interface pads with zeros only")
        if set(conv.memory.values()) != {"contiguous"}:
            raise Inexpressible("the C interface has dense buffers only")
        try:
            with trapping(self._pages) if _HAS_PAGES else contextlib.nullcontext():
                yield
        finally:
            self._pages.clear()

    def operand(self, conv: Conv, role: str, array: Array | Outer) -> Array:
        """A read-only buffer of the array, seen through a view in canonical order."""
        view = self._view(conv, role, array.shape, self.memory(conv, role, array.size))
        if isinstance(array, Outer):
            array.fill(view)
        else:
            view[...] = encoded(array, conv.dtype)
        if _HAS_PAGES:
            self._pages[-1].make_read_only()
        return view

    def result(self, conv: Conv, role: str, shape: Sequence[int]) -> Array:
        return self._view(conv, role, shape, self.poisoned(conv, role, math.prod(shape)))

    def returned(self, view: Array) -> Array:
        return view if arena_of(self).lean else decoded(view)

    def poisoned(self, conv: Conv, role: str, count: int) -> Array:
        flat = self.memory(conv, role, count)
        flat.view(f"i{flat.itemsize}")[:] = arena_of(self).pattern(FRESH, conv.dtype)
        return flat

    def memory(self, conv: Conv, role: str, count: int) -> Array:
        arena, dtype, name = arena_of(self), stored_type(conv.dtype), f"the {role}"
        pattern, itemsize = arena.pattern(role, conv.dtype), DTYPES[conv.dtype].itemsize
        if _HAS_PAGES:
            alignment = max(self.alignment, itemsize)
            self._pages.append(Pages(name, count, dtype, pattern, self.at_end(), alignment))
            arena.watch(self._pages[-1])
            return self._pages[-1].array
        placement = place_canonical([count], "contiguous").with_bands()
        room = np.full(placement.size + self.alignment, pattern, f"i{itemsize}")
        bits = room[-room.ctypes.data % self.alignment // itemsize :]
        arena.watch(Guard(name, placement, pattern, bits.__getitem__))
        return bits.view(dtype)[placement.offset :][:count]

    def _view(self, conv: Conv, role: str, shape: Sequence[int], flat: Array) -> Array:
        layouts = self.layouts(conv)
        return layouts.restore(role, flat.reshape(layouts.shape(role, shape)))


def require_stated_shapes(conv: Conv, w: Array, b: Array | None) -> None:
    """Where the sizes of a problem imply the kernel's and the bias's, they cannot disagree."""
    split = conv.out_channels if conv.transposed else conv.in_channels
    fits = conv.groups < 1 or split % conv.groups or w.shape == conv.shape("kernel")
    if not fits or (b is not None and b.shape != (conv.out_channels,)):
        raise Inexpressible("the C interface infers the shapes of the kernel and the bias")


def for_any_rank(option: str, letters: object, channels: str) -> str:
    """Letters such as HWIO as *IO, which `Layouts.of` takes."""
    pattern = re.sub(r"D?H?W", "*", str(letters).upper())
    if sorted(pattern) != sorted("*" + channels):
        text = f"expected the letters {' and '.join(channels)} round HW, as in {channels}HW"
        raise Unsupported(f"the option {option}={letters}: {text}")
    return pattern
