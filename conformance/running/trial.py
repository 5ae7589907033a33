"""Puts one case to one worker and judges what comes back."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from conformance.adapter import Conv
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import UNSTABLE, VAGUE, diagnose
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD, FATAL, WORST_FIRST, Verdict, worst
from conformance.layouts import Layouts
from conformance.oracle.dtypes import carrier
from conformance.oracle.tolerance import Arithmetic, tolerance
from conformance.oracle.truth import Solution
from conformance.running.process import Recipe, Reply
from conformance.running.requests import RESULTS, Client, ask, differing, under_rule
from conformance.spec.case import CHECKS, GRADIENT_CHECKS, Case

_VERDICTS: dict[str, Verdict] = {
    "unsupported": "unsupported",
    "raised": "error",
    "broken": "error",
    "crash": "crash",
    "timeout": "timeout",
}


def left_out(methods: Collection[str]) -> list[str]:
    """The checks that an adapter with these methods cannot be asked for."""
    # A custom rule says what first-order gradients are, and nothing about the other derivatives.
    others = [] if "expected_gradients" in methods else methods
    checks = [] if "backward" in methods else list(GRADIENT_CHECKS)
    return checks + [name for name in ("forward_mode", "second_order") if name not in others]


class Trial:
    def __init__(
        self, case: Case, solution: Solution, client: Client, declared: Arithmetic
    ) -> None:
        self.case, self._truths = case, solution.truths
        self._client, self._declared = client, declared
        absent = left_out(client.about.methods)
        self._wanted = [name for name in case.checks if name not in absent]
        self._checks: dict[str, CheckRecord] = {}
        self.call = ""
        self.recipe: Recipe | None = None
        self.custom_rule = False
        # For each check that failed on its values, the first comparison that shows it.
        self.evidence: dict[str, Comparison] = {}

    @property
    def checks(self) -> dict[str, CheckRecord]:
        return {name: self._checks[name] for name in CHECKS if name in self._checks}

    @property
    def verdict(self) -> Verdict:
        return worst(check.verdict for check in self._checks.values())

    def run(self, runs: int = 1) -> "Trial":
        described = self._client.call("describe", self.case.conv)
        self.call, self.recipe = described.header.call, described.header.recipe
        if not self._client.alive:
            self._refused(described, ["output"])
            return self
        for _ in range(runs):
            self._once()
            if self.verdict in BAD:
                break
        return self

    def _once(self) -> None:
        """Forward calls come first, so that damage done by a gradient is not blamed on one."""
        if not self._forward():
            return
        if "forward_mode" in self._wanted and self._client.alive:
            self._derivative("forward_mode")
        if self.case.conv.wrt and "backward" in self._client.about.methods and self._client.alive:
            self._backward()
        if "second_order" in self._wanted and self._client.alive:
            self._derivative("second_order")

    def _forward(self) -> bool:
        """Returns whether there is an output to differentiate."""
        own: list[str] = [name for name in ("shape", "output") if name in self._wanted]
        own = own or ["output"]
        replies = self._ask_on_every_draw("forward", self.case.conv)
        if (last := replies[-1]).status != "ok":
            everything = last.status == "unsupported" or self._is_allowed_refusal(last)
            # On a repeat, it may be the gradients of the round before that did the damage.
            everything |= last.status in FATAL and bool(self._checks.keys() & GRADIENT_CHECKS)
            self._refused(last, self._wanted if everything else own, outright=True)
            return False
        if self.case.expect == "rejected":
            shape = list(np.shape(last.arrays[0]))  # type: ignore[arg-type]
            text = f"accepted a request that has no meaning, and returned the shape {shape}"
            self._note("output", CheckRecord(verdict="fail", kind="accepted", detail=text))
            return False
        comparisons = self._compare("output", replies, 0)
        for misshapen in (c for c in comparisons if c.flaw and c.flaw[0] != "dtype"):
            self._fail(own, misshapen)
            return False
        if "output" in self._wanted or any(reply.header.changed for reply in replies):
            self._judge("output", "forward", self.case.conv, replies, comparisons)
        # Once only, or it would take the blame for damage done by the round before.
        if "shape" in self._wanted and "shape" not in self._checks and self._client.alive:
            self._shape(comparisons[0])
        return True

    def _shape(self, output: Comparison) -> None:
        self._note("shape", CheckRecord(verdict="pass"))
        if "output_shape" not in self._client.about.methods or output.actual is None:
            return
        reply = ask(self._client, "output_shape", self.case.conv, output.truth)
        static, real = reply.header.shape, output.actual.shape
        if reply.status not in ("ok", "unsupported") and not self._is_allowed_refusal(reply):
            self._refused(replace(reply, text=f"static inference: {reply.text}"), ["shape"])
        elif static is not None and (
            len(static) != len(real)
            or any(s not in (r, -1) for s, r in zip(static, real, strict=False))
        ):
            said, made = (output.written_shape(tuple(shape)) for shape in (static, real))
            text = f"static inference says {said}, but the output has the shape {made}"
            self._note("shape", CheckRecord(verdict="fail", kind="static", detail=text))

    def _backward(self) -> None:
        conv = self.case.conv
        names = [name for name in GRADIENT_CHECKS if name in self._wanted]
        if not names and "repeatable" not in self._wanted:
            return
        refusal = self._gradients(conv, names)
        if refusal is None:
            return
        if refusal.status == "unsupported" or not names:
            self._refused(refusal, ["repeatable"] * ("repeatable" in self._wanted))
        if len(conv.wrt) == 1 or not self._client.alive or self._is_allowed_refusal(refusal):
            self._refused(refusal, names)
            return
        # One gradient's refusal must not hide what the others do.
        alone = 0
        for name in names:
            single = replace(conv, wrt=(name.removeprefix("grad_"),))
            if self._client.alive and (own := self._gradients(single, [name])):
                self._refused(own, [name])
                alone += own.status != "unsupported" or refusal.status == "unsupported"
        if not alone:
            self._refused(refusal, names)

    def _gradients(self, conv: Conv, names: list[str]) -> Reply | None:
        """Judge these gradients, or return the reply that withheld them."""
        replies = self._ask_on_every_draw("backward", conv)
        if replies[-1].status != "ok":
            return replies[-1]
        for name in names:
            comparisons = self._compare(name, replies, GRADIENT_CHECKS.index(name))
            if "expected_gradients" in self._client.about.methods:
                self.custom_rule = True
                ruled = [under_rule(self._client, c, self._declared) for c in comparisons]
                if refusal := next((r for r in ruled if isinstance(r, Reply)), None):
                    return refusal
                comparisons = [r for r in ruled if isinstance(r, Comparison)]
            self._judge(name, "backward", conv, replies, comparisons)
        return None

    def _derivative(self, method: str) -> None:
        replies = self._ask_on_every_draw(method, self.case.conv)
        if replies[-1].status != "ok":
            self._refused(replies[-1], [method])
            return
        for index, name in enumerate(RESULTS[method]):
            self._judge(
                method, method, self.case.conv, replies, self._compare(name, replies, index)
            )

    def _ask_on_every_draw(self, method: str, conv: Conv) -> list[Reply]:
        """The replies, up to and including the first that is not ok."""
        replies: list[Reply] = []
        twice = "repeatable" in self._wanted and method in ("forward", "backward")
        for truth in self._truths:
            reply = again = ask(self._client, method, conv, truth)
            if twice and reply.status == "ok":
                again = ask(self._client, method, conv, truth)
            if again.status == "unsupported" and replies:
                return [Reply("broken", f"unsupported on some data only: {again.text}")]
            if again.status != "ok":
                return [*replies, again]
            replies.append(reply)
            if twice:
                text = " and ".join(differing(method, reply, again))
                failure = CheckRecord(
                    verdict="fail",
                    kind=UNSTABLE.kind,
                    detail=f"two calls gave different bits in {text}",
                    diagnosis=UNSTABLE.text,
                )
                self._note("repeatable", failure if text else CheckRecord(verdict="pass"))
        return replies

    def _compare(self, name: str, replies: list[Reply], index: int) -> list[Comparison]:
        comparisons = []
        for truth, reply in zip(self._truths, replies, strict=True):
            expected, actual = truth.values[name], reply.arrays[index]
            if actual is None and name.startswith("second_order"):
                actual = np.zeros(expected.shape, carrier(self.case.conv.dtype))
            bound = tolerance(self.case, truth, name, self._declared)
            comparisons.append(Comparison(self.case, name, truth, expected, actual, bound))
        return comparisons

    def _judge(
        self,
        check: str,
        method: str,
        conv: Conv,
        replies: list[Reply],
        comparisons: list[Comparison],
    ) -> None:
        for reply, comparison in zip(replies, comparisons, strict=True):
            if reply.header.changed:
                text = (
                    f"{method} changed the {' and '.join(reply.header.changed)} that it was given"
                )
                self._note(check, CheckRecord(verdict="fail", kind="changed", detail=text))
                return
            if not comparison.passed:
                record = self._fail([check], comparison)
                found = diagnose(comparisons, self._used_layouts())
                vague = not comparison.flaw and (not found or found.kind in VAGUE)
                if vague and self._varies(method, conv, comparison, reply):
                    found = UNSTABLE
                if found:
                    record.kind, record.diagnosis = found.kind, found.text
                return
        self._note(check, max(comparisons, key=lambda c: c.worst[1]).record())

    def _varies(self, method: str, conv: Conv, comparison: Comparison, first: Reply) -> bool:
        again = ask(self._client, method, conv, comparison.truth)
        return again.status == "ok" and comparison.name in differing(method, first, again)

    def _used_layouts(self) -> Layouts | None:
        recipe = self.recipe
        return Layouts(self.case.conv, recipe.layout, recipe.kernel_layout) if recipe else None

    def _fail(self, checks: list[str], comparison: Comparison) -> CheckRecord:
        record = comparison.record()
        for check in checks:
            self.evidence.setdefault(check, comparison)
            self._note(check, record if check == checks[0] else record.model_copy())
        return record

    def _is_allowed_refusal(self, reply: Reply) -> bool:
        return reply.status == "raised" and self.case.may_be_refused

    def _refused(self, reply: Reply, checks: list[str], outright: bool = False) -> None:
        """A request that was accepted and then not differentiated has not passed."""
        allowed, verdict = self._is_allowed_refusal(reply), _VERDICTS[reply.status]
        if allowed:
            verdict = "pass" if outright or self.case.empty else "unsupported"
        kind = reply.text.partition(":")[0][:40] if verdict == "error" else ""
        detail = "refused with " + reply.text.partition("\n")[0][:200] if allowed else reply.text
        for check in checks:
            self._note(check, CheckRecord(verdict=verdict, kind=kind, detail=detail))

    def _note(self, check: str, record: CheckRecord) -> None:
        """Keep the first of the worst."""
        earlier = self._checks.get(check)
        if not earlier or WORST_FIRST.index(record.verdict) < WORST_FIRST.index(earlier.verdict):
            self._checks[check] = record
