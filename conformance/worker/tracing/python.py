"""Traces a subject's Python with `sys.settrace`, for one call at a time.

Any other tracer, such as a debugger's or that of coverage.py, is set aside for that call and then
put back. It still sees every call that gets a verdict.
"""

from __future__ import annotations

import contextlib
import dis
import sys
from collections import Counter
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

from conformance.worker.tracing.operands import RETURNED, Reader, reader_at
from conformance.worker.tracing.trace import JUMP, Trace

# After so many instructions of one function in one call, only its lines are followed, and after
# ten times as many events, nothing.
_MOST_EVENTS = 3000
# A site that compares more different operands than this in one call counts through a loop.
_MOST_OPERANDS = 32
# So many characters of a caller's own context are kept, which bounds that of a recursion.
_CONTEXT = 16
# The jumps after these instructions belong to `except` and `with`, and are no branches.
_HANDLERS = ("CHECK_EXC_MATCH", "WITH_EXCEPT_START")


class _Function:
    """What is known of one code object before it runs."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        # By offset. For a jump: its name, and the offset at which it goes on if it is not taken.
        self.jumps: dict[int, tuple[str, int]] = {}
        self.readers: dict[int, tuple[str, Reader]] = {}
        # For any instruction, where its expression ends.
        self.ends: dict[int, tuple[Any, ...]] = {}
        self.lines: dict[int, str] = {}
        instructions: list[Any] = list(dis.get_instructions(code))
        own = f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}"
        # A tracer is told of an instruction with a long argument at the first of its prefixes.
        start, started = None, False
        for number, one in enumerate(instructions):
            start = one.offset if start is None else start
            if one.opname == "EXTENDED_ARG":
                continue
            name, before = f"{own}:{one.offset}", instructions[max(number - 2, 0) : number]
            self.ends[one.offset] = self.ends[start] = tuple(one.positions)[1::2]
            if "JUMP" in one.opname and "_IF_" in one.opname:
                if not any(other.opname in _HANDLERS for other in before):
                    self.jumps[start] = name, instructions[number + 1].offset
            elif reader := reader_at(code.co_filename, tuple(one.positions), one.opname):
                self.readers[start] = name, reader
            if started and one.positions.lineno:
                self.lines[one.positions.lineno] = f"{code.co_filename}:{one.positions.lineno}"
            start, started = None, started or one.opname == "RESUME"


class PythonTracer:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self.is_own = is_own
        self.loops: set[str] = set()
        # By the id of the code, which is far quicker to hash.
        self._functions: dict[int, _Function] = {}

    @contextlib.contextmanager
    def tracing(self, trace: Trace) -> Iterator[None]:
        call, other = _Call(self, trace), sys.gettrace()
        # Python 3.12 reports instructions only if some frame has asked for them beforehand.
        sys._getframe().f_trace_opcodes = True
        sys.settrace(call.entered)
        try:
            yield
        finally:
            sys.settrace(other)

    def function(self, code: CodeType, trace: Trace) -> _Function | None:
        if not self.is_own(code.co_filename) or code.co_name == "<module>":
            return None
        if id(code) not in self._functions:
            found = self._functions[id(code)] = _Function(code)
            trace.branches += [
                f"{name}>{way}" for name, _ in found.jumps.values() for way in (0, 1)
            ]
            trace.lines.update({name: (code.co_filename, n) for n, name in found.lines.items()})
        return self._functions[id(code)]


class _Call:
    def __init__(self, tracer: PythonTracer, trace: Trace) -> None:
        self._tracer, self._trace = tracer, trace
        self._events: Counter[int] = Counter()
        self._rounds: Counter[str] = Counter()
        # By site, what it has compared in this call.
        self._seen: dict[str, list[Any]] = {}
        # By frame: the places from which it was called, and what its own calls have returned.
        self._contexts: dict[int, str] = {}
        self._returned: dict[int, dict[Any, Any]] = {}

    def entered(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._tracer.is_own(frame.f_code.co_filename):
            return None
        return self._follower(frame)

    def _follower(self, frame: FrameType) -> Any:
        function = self._tracer.function(frame.f_code, self._trace)
        if not function or self._events[id(function)] > 10 * _MOST_EVENTS:
            return None
        caller = frame.f_back
        calling = caller and self._tracer.function(caller.f_code, self._trace)
        # A helper's comparisons are told apart by the place that calls it.
        context = self._contexts.get(id(caller), "")[-_CONTEXT:] if calling else ""
        context += f"<{caller.f_lineno}:{caller.f_lasti}" if caller and calling else ""
        if frame.f_code.co_name == "<genexpr>":
            # So are the first rounds of a generator, as in `all(n % 8 == 0 for n in sizes)`.
            self._rounds[context] += 1
            context += f"<{min(self._rounds[context], 5)}"
        self._contexts[id(frame)] = context
        trace, events, key = self._trace, self._events, id(function)
        jumps, readers, lines = function.jumps, function.readers, function.lines
        jump: tuple[str, int] | None = None
        frame.f_trace_opcodes = events[key] < _MOST_EVENTS

        def follow(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal jump
            events[key] += 1
            if event == "opcode":
                offset = frame.f_lasti
                if jump:
                    taken = int(offset != jump[1])
                    trace.ran.add(f"{jump[0]}>{taken}")
                    self._note(jump[0] + context, JUMP, [taken], [1], 0)
                jump = jumps.get(offset)
                if offset in readers:
                    self._read(frame, readers[offset][0] + context, readers[offset][1])
                if events[key] > _MOST_EVENTS:
                    frame.f_trace_opcodes, jump = False, None
            elif event == "line" and frame.f_lineno in lines:
                trace.ran.add(lines[frame.f_lineno])
                frame.f_trace_lines = events[key] < 10 * _MOST_EVENTS
            elif event == "exception":
                jump = None
            elif event == "return" and caller and calling:
                # A caller that waits may stand just behind its call.
                offset = next(n for n in range(caller.f_lasti, -1, -2) if n in calling.ends)
                self._returned.setdefault(id(caller), {})[calling.ends[offset]] = value
            return follow

        return follow

    def _read(self, frame: FrameType, site: str, reader: Reader) -> None:
        if site in self._tracer.loops or len(self._seen.get(site, ())) > _MOST_OPERANDS:
            return
        names = {**frame.f_locals, RETURNED: self._returned.get(id(frame), {})}
        # An operand that cannot be computed again raises whatever its own code does.
        with contextlib.suppress(Exception):
            readings = list(reader(lambda code: eval(code, frame.f_globals, names)))
            for operator, left, right, modulus, entry in readings:
                if not entry and len(left) > 2 and self._seen.get(site):
                    # A loop goes through a table.
                    entry = "#" + "x".join(map(str, right))
                self._note(site + entry, operator, left, right, modulus)
            if not readings:
                self._seen.setdefault(site, []).append(None)

    def _note(self, site: str, operator: str, left: Any, right: Any, modulus: int) -> None:
        seen = self._seen.setdefault(site, [])
        if (left, right) not in seen and len(seen) <= _MOST_OPERANDS:
            seen.append((left, right))
            self._trace.compared.append((site, operator, left, right, modulus))
            if len(seen) > _MOST_OPERANDS:
                self._trace.loops.append(site)
                self._tracer.loops.add(site)
