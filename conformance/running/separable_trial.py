"""A trial on separable data. Arrays are built and compared where the kernel runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from conformance.checks import gradients
from conformance.checks.base import Request
from conformance.checks.bounds import BOUNDS
from conformance.checks.output import OUTPUT
from conformance.checks.shape import SHAPE
from conformance.checks.values import UNJUDGED
from conformance.judging.edges import crossed, mismatch_record
from conformance.judging.records import CheckRecord
from conformance.judging.tolerance import EXACT, separable_tolerance
from conformance.judging.verdicts import BAD
from conformance.model.operations import BACKWARD, CUSTOM_RULE, FORWARD, Operation
from conformance.model.outer import Mismatch, Outer
from conformance.model.replies import Reply
from conformance.oracle import separable
from conformance.oracle.draws import Draw
from conformance.running import memory
from conformance.running.requests import details_of, perform, refusal_record
from conformance.running.trial import Trial
from conformance.worker.separable import findings, packed

# A program that speaks the plain protocol gets whole arrays, of up to this many elements.
_PIPED = 1 << 26
_WITNESSES = 8


@dataclass(frozen=True)
class Witness:
    """What a script needs to repeat a check's last call, and to see whether it goes wrong."""

    request: Request
    recipes: Mapping[str, Sequence[Sequence[separable.Signs]]]
    role: str
    # A few exact values by canonical index, from the first wrong one on.
    expected: Mapping[tuple[int, ...], float]
    bound: float


class SeparableTrial(Trial):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._witnesses: dict[str, Witness] = {}
        self._data = separable.Factored({}, {})

    def witness(self, check: str) -> Witness:
        return self._witnesses.get(check) or self._witnesses[OUTPUT.name]

    def _run_once(self) -> None:
        if not self._executor.about.separable and self.case.elements > _PIPED:
            self.skip(f"a command gets whole arrays, of up to {_PIPED:,} elements")
            return
        try:
            # map() holds on to no draw, so one is freed before the next is solved.
            all(map(self._run_variants, separable.draws(self.case)))
        except _OutOfMemory as error:
            self.skip(str(error))

    def _run_variants(self, data: separable.Factored) -> bool:
        self._data = data
        draws = (Draw("separable", {}, "random", variant=n) for n in range(len(self.variants)))
        going_on = all(map(self._run_draw, draws))
        self._data = separable.Factored({}, {})
        return going_on

    def _run_draw(self, draw: Draw) -> bool:
        """Returns whether to go on."""
        if not self._judge(Request(FORWARD, self.case.conv, draw), {OUTPUT.name: 0}):
            return False
        wanted = {c.name: c.result.place for c in gradients.CHECKS if c.name in self._wanted}
        if self.offers(CUSTOM_RULE):
            text = "a custom rule needs whole arrays, so it cannot take separable data"
            for name in wanted:
                self.note(name, CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text))
        elif wanted:
            self._judge(Request(BACKWARD, self.case.conv, draw), wanted)
        return self.verdict not in BAD

    def _judge(self, request: Request, checks: Mapping[str, int]) -> bool:
        """`checks` gives each one's place among the results. Returns whether there were results."""
        reply, forward = self.ask(request), request.operation == FORWARD
        if self.trespass is request:
            self._witness(BOUNDS.name, request, request.operation.results[min(checks.values())])
        if not reply.ok:
            self._note_no_results(request, reply, checks)
            return False
        for name, place in checks.items():
            role, found = request.operation.results[place], reply.facts["findings"][place]
            record = self._record(role, found, reply.changed)
            if record.verdict in BAD:
                record.detail += self._where(request.draw.variant)
            self._witness(name, request, role, found.get("first"))
            if forward and SHAPE.name in self._wanted:
                self.note(
                    SHAPE.name, record if record.kind == "shape" else CheckRecord(verdict="pass")
                )
            if name in self._wanted or record.kind in ("shape", "missing"):
                self.note(name, record)
        return not (forward and "flaw" in found)

    def _note_no_results(self, request: Request, reply: Reply, checks: Mapping[str, int]) -> None:
        if memory.is_heavy(self.case) and memory.OUT_OF_MEMORY.search(reply.text):
            own = memory.gigabytes(memory.own_bytes(self.case))
            text = f"the backend ran out of memory, beyond the case's own {own}"
            for name in checks:
                self.note(name, CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text))
            raise _OutOfMemory(text)
        forward = request.operation == FORWARD
        everything = forward and (reply.status == "unsupported" or self.allows(reply))
        for name in self._wanted if everything else checks:
            record = refusal_record(self.case, reply, outright=forward)
            if record.verdict in BAD:
                record.diagnosis = crossed(self.case) or None
            self._witness(name, request, request.operation.results[checks.get(name, 0)])
            self.note(name, record)

    def _record(self, role: str, found: Mapping[str, Any], changed: Sequence[str]) -> CheckRecord:
        if changed:
            text = f"the call changed the {' and '.join(changed)} that it was given"
            return CheckRecord(verdict="fail", kind="changed", detail=text)
        if "flaw" in found:
            return CheckRecord(verdict="fail", kind=found["flaw"][0], detail=found["flaw"][1])
        if found:
            return mismatch_record(self.case, role, Mismatch(**found))
        if self._bound(role) > EXACT and self._data.arrays[role].peak <= self._bound(role):
            text = f"its sums are too long to be exact in {self.case.conv.arithmetic}"
            return CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text)
        return CheckRecord(verdict="pass", elements=math.prod(self.case.shape(role)))

    def _bound(self, role: str) -> float:
        return separable_tolerance(self.case, role, self._data.arrays[role].peak, self.declared)

    def _witness(
        self, check: str, request: Request, role: str, first: Sequence[int] | None = None
    ) -> None:
        exact = self._data.arrays[role]
        *others, last = first or [0] * len(exact.shape)
        line = [(*others, n) for n in range(last, exact.shape[-1])[:_WITNESSES]]
        expected = {index: exact.at(index) + 0.0 for index in line}
        witness = Witness(request, self._data.recipes, role, expected, self._bound(role))
        self._witnesses[check] = witness

    def _expected(self, operation: Operation) -> list[Outer | None]:
        checks = [OUTPUT] if operation == FORWARD else gradients.CHECKS
        return [
            self._data.arrays[role] if check is OUTPUT or check.name in self._wanted else None
            for check, role in zip(checks, operation.results, strict=True)
        ]

    def _send(self, request: Request, **details: Any) -> Reply:
        operation, executor = request.operation, self._executor
        arguments = [self._data.arrays.get(role) for role in operation.arguments]
        expected, bounds = self._expected(operation), list(map(self._bound, operation.results))
        details |= details_of(request) | {"timeouts": memory.timeouts(self.case)}
        if executor.about.separable:
            vectors, factors = packed([*arguments, *expected], bounds)
            return executor.call(
                operation.name, request.conv, vectors, separable=factors, **details
            )
        whole = [outer.dense() if outer else None for outer in arguments]
        reply = perform(executor, operation, request.conv, whole, **details)
        found = findings(expected, reply.arrays, bounds) if reply.ok else []
        return replace(reply, arrays=(), facts={"findings": found})

    def _ask_base(self, request: Request) -> Reply:
        self._data = next(separable.draws(self.case))
        return self._send(request, base=True)


class _OutOfMemory(Exception):
    pass
