"""Traces a library that was built with the flags of `conv-conformance cflags`."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from conformance.worker.tracing.trace import UNKNOWN_OPERATOR, Trace

# As in conv_tracing.h. The log has two words, and then four for each site and for each event.
_SITES, _EVENTS, _MOST_OPERANDS = 1 << 16, 1 << 15, 32
_CASE_BITS = 56
# Larger operands are addresses, which differ from run to run.
_LARGEST = 1 << 40
# A compiler joins the parts of a condition into one block. A comparison there is told apart by the
# outcomes of so many before it, so that they are steered to hold together.
_JOINED = 4
_CALL = re.compile(r"\b(?:call|bl)\w*\s+\w+ <__sanitizer_cov_trace_pc>\n\s*(\w+):")


class _Symbol(ctypes.Structure):
    """`Dl_info` of dlfcn.h."""

    _fields_ = [("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("_", ctypes.c_size_t * 2)]


def switch_of(library: ctypes.CDLL, path: Path) -> Any:
    """The pointer `conv_trace`, if the library has one."""
    if hasattr(library, "conv_trace"):
        return ctypes.c_void_p.in_dll(library, "conv_trace")
    # Rust exports only its own functions, and so does a library with a version script.
    if sys.platform != "linux" or b"conv_trace\0" not in path.read_bytes():
        return None
    table = _output(["objdump", "--syms", str(path)]) if shutil.which("objdump") else ""
    if not (found := re.search(r"(?m)^(\w+) .* conv_trace$", table)):
        return None
    exported = (f"conv_{one}{end}" for one in ("forward", "backward") for end in ("", "_activated"))
    function = next(getattr(library, name) for name in exported if hasattr(library, name))
    base = _symbol_at(ctypes.cast(function, ctypes.c_void_p).value or 0).base
    return ctypes.c_void_p.from_address(base + int(found[1], 16))


def _symbol_at(address: int) -> _Symbol:
    symbol = _Symbol()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(symbol))
    return symbol


class LibraryTracer:
    def __init__(self, switch: ctypes.c_void_p) -> None:
        self._switch = switch
        self._log = np.zeros(2 + 4 * (_SITES + _EVENTS), np.int64)
        # By address: its file, and its name, which is the same wherever that file is loaded.
        self._names: dict[int, tuple[str, str]] = {}
        # For each block of the files that have been met: its function and its line.
        self._blocks: dict[str, tuple[str, tuple[str, int] | None]] = {}
        self._functions: dict[str, list[str]] = {}
        self._files: set[str] = set()

    @contextlib.contextmanager
    def tracing(self, trace: Trace) -> Iterator[None]:
        self._log[: 2 + 4 * _SITES] = 0
        self._switch.value = self._log.ctypes.data
        try:
            yield
        finally:
            self._switch.value = None
            events = self._log[2 + 4 * _SITES :].reshape(-1, 4)[: self._log[0]]
            self._read(events.tolist(), trace)

    def _read(self, events: list[list[int]], trace: Trace) -> None:
        counts = Counter(event[0] for event in events)
        loops = {address for address, count in counts.items() if count > _MOST_OPERANDS}
        trace.loops += [self._name(address) for address in sorted(loops)]
        last, joined = -1, ""
        for address, left, right, block in events:
            if block < 0:
                self._ran(address, trace)
            elif address not in loops and max(abs(left), abs(right)) < _LARGEST:
                joined = joined[-_JOINED:] if block == last else ""
                site = f"{self._name(address)}<{joined}" if joined else self._name(address)
                trace.compared.append((site, UNKNOWN_OPERATOR, [left], [right], 0))
                last, joined = block, joined + "=><"[(left > right) - (left < right)]

    def _name(self, address: int) -> str:
        if address not in self._names:
            case, code = divmod(address, 1 << _CASE_BITS)
            symbol = _symbol_at(code)
            file = os.fsdecode(symbol.file or b"")
            name = _named(file, code - symbol.base) + (f"#{case}" if case else "")
            self._names[address] = file, name
        return self._names[address][1]

    def _ran(self, address: int, trace: Trace) -> None:
        name, file = self._name(address), self._names[address][0]
        if file not in self._files:
            self._files.add(file)
            for block, function, line in _blocks_of(file):
                self._blocks[block] = function, line
                self._functions.setdefault(function, []).append(block)
        if name not in self._blocks:
            self._blocks[name], self._functions[name] = (name, None), [name]
        function, line = self._blocks[name]
        entered = self._functions.pop(function, [])
        lines = filter(None, (self._blocks[block][1] for block in entered))
        trace.branches += entered
        trace.lines.update({f"{source}:{number}": (source, number) for source, number in lines})
        trace.ran.update([name, f"{line[0]}:{line[1]}"] if line else [name])


def _named(file: str, offset: int) -> str:
    return f"{os.path.basename(file)}+{offset:x}"


def _blocks_of(file: str) -> Iterator[tuple[str, str, tuple[str, int] | None]]:
    """Each block's name, its function and its line. That takes binutils."""
    if not (shutil.which("objdump") and shutil.which("addr2line")):
        return
    listing = _output(["objdump", "--disassemble", "--no-show-raw-insn", file])
    parts = re.split(r"\n(\w+) <.*>:\n", listing)
    pairs = zip(parts[1::2], parts[2::2])
    found = [(start, int(after, 16)) for start, code in pairs for after in _CALL.findall(code)]
    # A callback knows the address behind its call.
    places = _output(["addr2line", "-e", file], "".join(f"{n - 1:x}\n" for _, n in found))
    for (start, offset), place in zip(found, places.splitlines()):
        match = re.match(r"([^?].*):([1-9]\d*)", place)
        # The standard libraries of C++ and Rust are compiled in, and are not the subject's.
        is_own = match and not match[1].startswith(("/usr/include/", "/usr/lib/", "/rustc/"))
        line = (os.path.normpath(match[1]), int(match[2])) if match and is_own else None
        yield _named(file, offset), f"{file}:{start}", line


def _output(command: list[str], given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace")
    return done.stdout
