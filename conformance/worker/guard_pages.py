"""Buffers that lie against a guard page, so that even a read outside them shows. Linux only.

A stray access traps. The handler notes it and opens that page, full of poison, so the call goes on
and the worker lives to report it.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import signal
import weakref
from typing import Any, Iterator, Sequence

import numpy as np

from conformance.model.adapter import Array
from conformance.model.replies import Access

_PAGE = mmap.PAGESIZE
_NONE, _READ, _READ_WRITE = 0, 1, 3
_SA_SIGINFO = 4
_MADV_HUGEPAGE = 14
# An index is often off by a plane or a sample, so a guard is as long as its buffer, or this.
_LEAST_GUARD = 512 * _PAGE
# A loop that runs further than this is left to crash.
_MOST_OPENED = 256


@functools.lru_cache(maxsize=None)
def _libc() -> Any:
    libc, address, size = ctypes.CDLL(None), ctypes.c_void_p, ctypes.c_size_t
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [address, size, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    libc.mprotect.argtypes = libc.madvise.argtypes = [address, size, ctypes.c_int]
    libc.munmap.argtypes = [address, size]
    return libc


class Pages:
    """`array` is flat. Its end, or else its start, touches a guard; poison fills the other gap."""

    def __init__(
        self, name: str, count: int, dtype: str, pattern: int, at_end: bool, alignment: int
    ) -> None:
        self._name, self._pattern = name, pattern
        self._itemsize = np.dtype(dtype).itemsize
        length = count * self._itemsize
        room = -(-length // _PAGE) * _PAGE
        guard = max(room, _LEAST_GUARD)
        whole = room + 2 * guard
        base = _libc().mmap(None, whole, _NONE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        if base == -1 or _libc().mprotect(base + guard, room, _READ_WRITE):
            raise MemoryError(f"there is no room for {name}")
        _libc().madvise(base + guard, room, _MADV_HUGEPAGE)
        memory = (ctypes.c_char * whole).from_address(base)
        weakref.finalize(memory, _libc().munmap, base, whole)
        self._base = base
        self._bytes: Array = np.frombuffer(memoryview(memory), np.uint8)
        # These count bytes from the base.
        self._room = range(guard, guard + room)
        self._start = guard + ((room - length) // alignment * alignment if at_end else 0)
        self._end = self._start + length
        self._traps: list[int] = []
        self.array: Array = self._bytes[self._start : self._end].view(dtype)
        for gap in self._gaps():
            self._bits(gap)[:] = pattern

    def make_read_only(self) -> None:
        _libc().mprotect(self._base + self._room.start, len(self._room), _READ)

    def open(self, address: int) -> bool:
        """Let a trapped access go on, if it is this buffer's."""
        offset = address - self._base
        if not 0 <= offset < len(self._bytes):
            return False
        if len(self._traps) >= _MOST_OPENED:
            os.write(2, f"it {self.stray_access()}, and went on\n".encode())
            return False
        self._traps.append(offset)
        page = _page_of(offset)
        _libc().mprotect(self._base + page.start, _PAGE, _READ_WRITE)
        if offset not in self._room:
            self._bits(page)[:] = self._pattern
        return True

    def stray_access(self) -> Access | None:
        outside = [offset for offset in self._traps if offset not in self._room]
        for part in [*map(_page_of, outside), *self._gaps()]:
            changed = np.flatnonzero(self._bits(part) != self._pattern)
            if changed.size:
                nearest = changed[0] if part.start >= self._end else changed[-1]
                return Access("wrote", self._place(part.start + int(nearest) * self._itemsize))
        # Inside the room, only a write to read-only pages traps.
        for offset in self._traps:
            if offset in self._room:
                return Access("wrote", self._place(offset))
        return Access("read", self._place(outside[0])) if outside else None

    def _place(self, offset: int) -> str:
        index, count = (offset - self._start) // self._itemsize, len(self.array)
        if 0 <= index < count:
            return f"into {self._name}, which is read-only, at index {index}"
        side = "before the start" if index < 0 else "past the end"
        return f"{side} of {self._name}, at index {index} of {count} elements"

    def _gaps(self) -> list[range]:
        return [range(self._room.start, self._start), range(self._end, self._room.stop)]

    def _bits(self, part: range) -> Array:
        return self._bytes[part.start : part.stop].view(f"i{self._itemsize}")


def _page_of(offset: int) -> range:
    start = offset // _PAGE * _PAGE
    return range(start, start + _PAGE)


class _SignalInfo(ctypes.Structure):
    _fields_ = [("numbers", ctypes.c_int * 3), ("address", ctypes.c_size_t)]


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_SignalInfo), ctypes.c_void_p)


class _Action(ctypes.Structure):
    _fields_ = [
        ("handler", _Handler),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    ]


@contextlib.contextmanager
def trapping(buffers: Sequence[Pages]) -> Iterator[None]:
    """Any other bad address goes to the handler that was there, when the access is tried again."""
    before = _Action()

    def restore() -> None:
        _libc().sigaction(signal.SIGSEGV, ctypes.byref(before), None)

    def on_trap(number: int, info: Any, context: Any) -> None:
        if not any(pages.open(info.contents.address) for pages in buffers):
            restore()
            # A signal that was sent, as by raise(), would not come again by itself.
            if info.contents.numbers[2] <= 0:
                os.kill(os.getpid(), number)

    action = _Action(_Handler(on_trap), flags=_SA_SIGINFO)
    _libc().sigaction(signal.SIGSEGV, ctypes.byref(action), ctypes.byref(before))
    try:
        yield
    finally:
        restore()
