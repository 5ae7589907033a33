"""Puts one case to one executor, and keeps the verdicts that its checks give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import BaseModel, Field, ValidationError

from conformance.checks.base import Request, draws_of
from conformance.checks.bounds import BOUNDS
from conformance.checks.output import OUTPUT
from conformance.checks.registry import REGISTRY, in_running_order, left_out
from conformance.checks.shape import SHAPE
from conformance.checks.solving import Solution
from conformance.checks.values import INEXPRESSIBLE, UNJUDGED
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.tolerance import Arithmetic
from conformance.judging.verdicts import BAD, FATAL, WORST_FIRST, Verdict, worst
from conformance.model.conv import Conv
from conformance.model.layouts import Layouts
from conformance.model.operations import CUSTOM_RULE, FORWARD, Operation
from conformance.model.replies import Reply
from conformance.oracle import magnitudes
from conformance.oracle.definition import Array
from conformance.oracle.truth import Truth
from conformance.running.answers import solve
from conformance.running.executor import Executor
from conformance.running.requests import arguments, perform, refusal_record, send
from conformance.spec.case import Case


class _Description(BaseModel):
    call: str = ""
    layouts: tuple[str, str] | None = None
    variants: list[str] = Field(default=[""], min_length=1)


class Trial:
    """Checks see it as the `Examiner` of checks/base.py, which documents those methods."""

    def __init__(
        self, case: Case, solution: Solution, executor: Executor, declared: Arithmetic
    ) -> None:
        self.case = case
        self.truths = _magnified(case, solution, executor, declared)
        self.trespass: Request | None = None
        # The calls that this trial has made, and those of the neighbours that ran before it.
        self.requests: list[Request] = []
        self.earlier: list[Request] = []
        self._unsupported: list[tuple[Request, Reply]] = []
        # The executor's ways to make each call, by the names of their implementations.
        self.variants = [""]
        self.declared = declared
        self.call = ""
        self.layouts: Layouts | None = None
        self.custom_rule = False
        # For each check that failed on its values, the comparison that shows it.
        self.evidence: dict[str, Comparison] = {}
        self.validates_shapes = executor.about.validates_shapes
        self.guarded = executor.about.guarded
        self._executor = executor
        absent = left_out(executor.about.operations)
        self._wanted = [name for name in case.checks if name not in absent]
        self._records: dict[str, CheckRecord] = {}
        self._replies: dict[tuple[Operation, Conv, bool], list[Reply]] = {}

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
        self._run_neighbours()
        self._describe()
        if self.case.conv.autocast and not self._executor.about.autocast:
            self.skip("this backend has no autocast", INEXPRESSIBLE)
            return self
        for _ in range(runs):
            if self.verdict in BAD:
                break
            self._run_once()
        return self

    def _run_once(self) -> None:
        if self._has_output():
            for check in in_running_order(self._wanted):
                check.run(self)
        self._replies.clear()

    def skip(self, reason: str, kind: str = UNJUDGED) -> None:
        """Leave unjudged each check that has no verdict yet."""
        for name in self._wanted or [OUTPUT.name]:
            if not self.judged(name):
                self.note(name, CheckRecord(verdict="unsupported", kind=kind, detail=reason))

    def withdraw(self, check: str, reason: str) -> None:
        """Take back a verdict on what was not asked of the backend."""
        self._records[check] = CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=reason)

    def is_outside_any_scope(self, operation: Operation) -> bool:
        """Whether a skip came from our interface, or from the built-in adapter under a user's."""
        refused = [pair for pair in self._unsupported if pair[0].operation in (operation, FORWARD)]
        return bool(refused) and all(
            reply.facts.get("outside_scope")
            or (self._executor.about.underneath and self._ask_base(request).status == "unsupported")
            for request, reply in refused
        )

    def _ask_base(self, request: Request) -> Reply:
        return perform(
            self._executor, request.operation, request.conv, arguments(request), base=True
        )

    def _run_neighbours(self) -> None:
        """They only leave their traces, and are not judged unless they end the executor."""
        for neighbour in self.case.after:
            earlier = Trial(neighbour, solve(neighbour), self._executor, self.declared).run()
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
        self.truths = self.truths + [
            replace(truth, draw=replace(truth.draw, variant=variant))
            for variant in range(1, len(self.variants))
            for truth in self.truths
        ]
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
                self.note(name, refusal_record(self.case, last, outright=True))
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
        return operation.name in self._executor.about.operations

    def judged(self, check: str) -> bool:
        return check in self._records

    def ask(self, request: Request) -> Reply:
        self.requests.append(request)
        reply, where = self._send(request), self._where(request.draw.variant)
        if where and reply.status not in ("ok", "unsupported"):
            reply = replace(reply, text=reply.text + where)
        if where and reply.trespasses:
            reply = replace(
                reply, trespasses=[*reply.trespasses[:-1], reply.trespasses[-1] + where]
            )
        if reply.status == "unsupported":
            self._unsupported.append((request, reply))
        if reply.trespasses and not self.trespass:
            self.trespass = request
        BOUNDS.observe(self, request, reply)
        return reply

    def _send(self, request: Request) -> Reply:
        return send(self._executor, request)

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
            if reply.status == "unsupported" and replies:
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
            self.note(check, refusal_record(self.case, reply))

    def note(self, check: str, record: CheckRecord, evidence: Comparison | None = None) -> None:
        earlier = self._records.get(check)
        if not earlier or WORST_FIRST.index(record.verdict) < WORST_FIRST.index(earlier.verdict):
            self._records[check] = record
            if evidence:
                self.evidence[check] = evidence
                record.detail += self._where(evidence.truth.draw.variant) if record.detail else ""


def _magnified(
    case: Case, solution: Solution, executor: Executor, declared: Arithmetic
) -> list[Truth]:
    """A custom rule need not be linear, and a number of bits says nothing of a range."""
    if isinstance(declared.precision, int) or CUSTOM_RULE.name in executor.about.operations:
        return solution.truths
    limits = magnitudes.limits(case, declared.precision, declared.fast_algorithms)
    chosen = magnitudes.chosen(case, [truth.draw for truth in solution.truths], *limits)
    return [
        replace(truth, draw=replace(truth.draw, exponents=exponents))
        for truth, exponents in zip(solution.truths, chosen, strict=True)
    ]
