"""Runs a case's checks on one executor, and collects their verdicts."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from conformance.checks.base import Request, draws_of
from conformance.checks.bounds import BOUNDS
from conformance.checks.output import OUTPUT
from conformance.checks.registry import REGISTRY, in_running_order, left_out
from conformance.checks.shape import SHAPE
from conformance.errors import InputError
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD, FATAL, WORST_FIRST, Verdict, worst
from conformance.model.adapter import CannotCheck
from conformance.model.conv import Conv
from conformance.model.layouts import Layouts
from conformance.model.operations import CUSTOM_RULE, FORWARD, Operation
from conformance.model.replies import INEXPRESSIBLE, OUT_OF_MEMORY, UNJUDGED, Reply
from conformance.oracle.definition import Array
from conformance.oracle.truth import Truth
from conformance.running import memory
from conformance.running.processes.executor import Executor
from conformance.running.trials.data import DenseData, data_for
from conformance.running.trials.other_sizes import other_sizes
from conformance.running.trials.requests import perform, refusal_record
from conformance.spec.case import OPT_IN, Case


class _Description(BaseModel):
    call: str = ""
    layouts: tuple[str, str] | None = None
    variants: list[str] = Field(default=[""], min_length=1)


class Trial:
    """Checks see it as the `TrialView` of checks/base.py, which documents those methods."""

    def __init__(
        self,
        case: Case,
        data: DenseData,
        executor: Executor,
        is_allowed: Callable[[Case], bool] = lambda case: True,
    ) -> None:
        """`is_allowed` tells whether another case may be put to the executor beside this one."""
        self.case = case
        self.data = data
        # The calls that this trial has made, and those of the predecessors that ran before it.
        self.requests: list[Request] = []
        self.earlier: list[Request] = []
        # The executor's ways to make each call, by the names of their implementations.
        self.variants = [""]
        # The first of them that has raised, crashed or hung.
        self.failed_variant: int | None = None
        self.call = ""
        self.layouts: Layouts | None = None
        self.custom_rule = False
        # For each check that failed, the comparison that shows it, or else the request.
        self.evidence: dict[str, Comparison] = {}
        self.culprits: dict[str, Request] = {}
        self.call_chains: dict[str, Sequence[Request]] = {}
        self.usages = executor.info.usages
        self.modes = [*executor.info.inference_modes, *executor.info.mixed_modes]
        # What goes with every call, unless its request says otherwise.
        self._details = dict(data.details)
        if executor.info.forward_only and self.modes:
            self._details["mode"] = self.modes[0]
        if case.conv.autocast and OPT_IN in case.origin.tags and not executor.info.autocast_dtype:
            self._details["may_keep_float32"] = True
        self._is_allowed = is_allowed
        self.validates_shapes = executor.info.validates_shapes
        self.guarded = executor.info.guarded
        self.on_accelerator = executor.info.facts["device"] != "cpu"
        self._executor = executor
        self.timeouts = memory.timeouts(case)
        self.slowest_call = 0.0
        absent = left_out(executor.info.operations, executor.info.results)
        self._wanted = [name for name in data.checks if name not in absent]
        self._unsupported: list[Request] = []
        self._records: dict[str, CheckRecord] = {}
        self._replies: dict[tuple[Operation, Conv, bool], list[Reply]] = {}

    @cached_property
    def truths(self) -> list[Truth]:
        """Each draw, for each of the executor's ways to make a call."""
        return [
            replace(truth, draw=replace(truth.draw, variant=variant)) if variant else truth
            for variant in range(len(self.variants))
            for truth in self.data.solution.truths
        ]

    @property
    def checks(self) -> dict[str, CheckRecord]:
        return {name: self._records[name] for name in REGISTRY if name in self._records}

    @property
    def verdict(self) -> Verdict:
        verdicts = {name: record.verdict for name, record in self._records.items()}
        if verdicts.get(BOUNDS.name) == "pass":
            # Staying in bounds is not enough for a pass.
            del verdicts[BOUNDS.name]
        return worst(verdicts.values())

    def run(self, runs: int = 1) -> "Trial":
        self._run_predecessors()
        for name in self.case.conv.neighbours:
            if not self.takes(name):
                self.skip(f"this backend has no {name}", INEXPRESSIBLE)
                return self
        self._describe()
        if self.case.conv.autocast and not self._executor.info.autocast:
            self.skip("this backend has no autocast", INEXPRESSIBLE)
            return self
        obstacles = self.data.obstacles()
        for name in obstacles.keys() & self._wanted:
            self.withdraw(name, obstacles[name])
        for _ in range(0 if OUTPUT.name in obstacles else runs):
            if self.verdict not in BAD and (not self.offers(FORWARD) or self._has_output()):
                for check in in_running_order(n for n in self._wanted if n not in obstacles):
                    check.run(self)
            self._replies.clear()
        return self

    def skip(self, reason: str, kind: str = UNJUDGED) -> None:
        """Leave unjudged each check that has no verdict yet."""
        for name in self._wanted or [OUTPUT.name]:
            if not self.judged(name):
                self.note(name, CheckRecord(verdict="unsupported", kind=kind, detail=reason))

    def withdraw(self, check: str, reason: str) -> None:
        """Take back a verdict on what was not asked of the backend."""
        self._records[check] = CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=reason)

    def base_refuses(self, operation: Operation) -> bool:
        """Whether the built-in adapter under a user's refuses the same requests."""
        names = operation.name, FORWARD.name
        refused = [one for one in self._unsupported if one.operation.name in names]
        about = self._executor.info
        return bool(refused and about.underneath and about.has_base) and all(
            self._send(request, base=True).status == "unsupported" for request in refused
        )

    def _run_predecessors(self) -> None:
        """They only leave their traces, and are not judged unless they end the executor."""
        for predecessor in self.case.after:
            data = data_for(predecessor, self.data.declared, self._executor.info)
            earlier = Trial(predecessor, data, self._executor).run()
            self.earlier += earlier.requests
            if earlier.verdict in FATAL:
                fatal = next(c for c in earlier.checks.values() if c.verdict in FATAL)
                detail = f"in the call that comes first, by `after`: {fatal.detail}"
                self.note(OUTPUT.name, CheckRecord(verdict=fatal.verdict, detail=detail))
                return

    def _describe(self) -> None:
        reply = self._executor.call("describe", self.case.conv, bias=self.case.bias)
        try:
            told = _Description.model_validate(reply.facts)
        except ValidationError:
            told = _Description()
        self.call, self.variants = told.call, told.variants
        self.layouts = Layouts(self.case.conv, *told.layouts) if told.layouts else None
        if not self._executor.alive:
            self.note_refusal(OUTPUT.name, reply)

    def _has_output(self) -> bool:
        """Whether there is an output to check and differentiate. If not, say why."""
        own = [check.name for check in (SHAPE, OUTPUT) if check.name in self._wanted]
        own = own or [OUTPUT.name]
        replies = self.ask_on_every_draw(FORWARD)
        last = replies[-1]
        if not last.ok:
            # On a repeat, it may be the gradients of the round before that did the damage.
            damaged = last.status in FATAL and bool(self._records.keys() - {BOUNDS.name})
            everything = last.status == "unsupported" or self.allows(last) or damaged
            for name in self._wanted if everything else own:
                self._note_no_results(name, last, outright=True)
            if self.allows(last) and (SHAPE.name in own or self.case.expect == "rejected"):
                SHAPE.after_refusal(self, last)
            return False
        if self.case.expect == "rejected":
            shape = list(getattr(last.arrays[0], "shape", []))
            text = f"accepted a request that has no meaning, and returned the shape {shape}"
            self.note(OUTPUT.name, CheckRecord(verdict="fail", kind="accepted", detail=text))
            return False
        comparisons = OUTPUT.compare_all(self, OUTPUT.results(self.case.conv)[0], replies)
        for comparison in comparisons:
            if comparison.flaw and comparison.flaw[0] != "dtype":
                for name in own:
                    self.note(name, comparison.record(), comparison)
                return False
        if OUTPUT.name not in self._wanted and any(reply.changed for reply in replies):
            OUTPUT.judge(self, self.case.conv, replies, comparisons)
        return True

    def offers(self, operation: Operation) -> bool:
        return operation.name in self._executor.info.operations

    def takes(self, neighbour: str) -> bool:
        return neighbour in self._executor.info.neighbours

    def other_sizes(self) -> list[Conv]:
        found = other_sizes(self.case, self._is_allowed)
        info = self._executor.info
        if not found or (info.users_code and "jax" not in info.underneath):
            return found
        # A framework may compile each size anew, as JAX always does, so its cases take one each.
        return [found[self.case.data_seed % len(found)]]

    def judged(self, check: str) -> bool:
        return check in self._records

    def ask(self, request: Request) -> Reply:
        self.requests.append(request)
        reply, where = self._send(request), self._where(request.draw.variant)
        if reply.kind == CannotCheck.__name__:
            raise InputError(reply.text)
        if reply.kind == OUT_OF_MEMORY and memory.is_heavy(self.case):
            own = memory.gigabytes(memory.own_bytes(self.case))
            text = f"the backend ran out of memory, beyond the case's own {own}"
            reply = replace(reply, status="unsupported", text=text, kind=UNJUDGED)
        if reply.status == "unsupported":
            self._unsupported.append(request)
        elif where and not reply.ok:
            reply = replace(reply, text=reply.text + where)
        if not reply.ok and reply.status != "unsupported" and self.failed_variant is None:
            self.failed_variant = request.draw.variant
        BOUNDS.observe(self, request, reply)
        return reply

    def details(self, request: Request) -> dict[str, Any]:
        """What the executor is told of a request besides its operation, case and arrays."""
        own = {
            "unpoisoned": request.unpoisoned,
            "variant": request.draw.variant,
            "deterministic": request.deterministic,
            "usage": request.usage,
            "mode": request.mode,
        }
        return self._details | {name: value for name, value in own.items() if value}

    def _send(self, request: Request, **more: Any) -> Reply:
        details = self.details(request) | more
        start = time.monotonic()
        reply = self.data.send(self._executor, request, timeouts=self.timeouts, **details)
        self.slowest_call = max(self.slowest_call, time.monotonic() - start)
        return reply

    def _where(self, variant: int) -> str:
        return f" (with {self.variants[variant]})" if self.variants[variant] else ""

    def ask_on_every_draw(
        self, operation: Operation, conv: Conv | None = None, scaled: bool = True
    ) -> list[Reply]:
        key = operation, conv or self.case.conv, scaled
        if key not in self._replies:
            requests = [Request(operation, key[1], draw) for draw in draws_of(self, scaled)]
            self._replies[key] = self.ask_each(requests)
        return self._replies[key]

    def ask_each(self, requests: Iterable[Request]) -> list[Reply]:
        replies: list[Reply] = []
        for request in requests:
            reply = self.ask(request)
            if reply.status == "unsupported" and reply.kind != UNJUDGED and replies:
                reply = Reply("broken", f"unsupported on some data only: {reply.text}")
            replies.append(reply)
            if not reply.ok:
                break
        return replies

    def under_custom_rule(self, conv: Conv, gradients: Sequence[Array | None]) -> Reply:
        self.custom_rule = True
        return perform(self._executor, CUSTOM_RULE, conv, gradients)

    def allows(self, reply: Reply) -> bool:
        return reply.status == "raised" and self.case.may_be_refused

    def note_refusal(self, check: str, reply: Reply) -> None:
        if reply.status != "gone":
            self._note_no_results(check, reply)

    def _note_no_results(self, check: str, reply: Reply, outright: bool = False) -> None:
        record = refusal_record(self.case, reply, outright)
        record.diagnosis = self.data.likely_cause() if record.verdict in BAD else None
        self.note(check, record)

    def note(
        self, check: str, record: CheckRecord, evidence: Comparison | Request | None = None
    ) -> None:
        earlier = self._records.get(check)
        if earlier and WORST_FIRST.index(record.verdict) >= WORST_FIRST.index(earlier.verdict):
            return
        self._records[check] = record
        if isinstance(evidence, Request):
            self.culprits[check], draw = evidence, evidence.draw
        elif evidence:
            self.evidence[check], draw = evidence, evidence.truth.draw
        if evidence and record.detail:
            record.detail += self._where(draw.variant)
