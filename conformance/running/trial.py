"""Puts one case to one worker and judges what comes back."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from conformance.adapter import Conv
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import UNSTABLE, diagnose
from conformance.judging.verdicts import BAD, WORST_FIRST, Verdict, worst
from conformance.layouts import Layouts
from conformance.oracle.definition import Array
from conformance.oracle.draws import Truth
from conformance.oracle.dtypes import carrier, roundoff
from conformance.oracle.tolerance import Arithmetic, tolerance
from conformance.oracle.truth import Solution
from conformance.report.records import CheckRecord
from conformance.running.process import Header, Recipe, Reply
from conformance.spec.case import CHECKS, GRADIENT_CHECKS, Case

# Each method's results, and which of a draw's arrays it is given.
_RESULTS = {
    "forward": ("output",),
    "backward": GRADIENT_CHECKS,
    "forward_mode": ("forward_mode",),
    "second_order": ("second_order.input", "second_order.kernel", "second_order.cotangent"),
}
_ARGUMENTS = {
    "forward": (0, 1, 2),
    "output_shape": (0, 1, 2),
    "backward": (0, 1, 2, 3),
    "forward_mode": (0, 1, 2, 4, 5, 6),
    "second_order": (0, 1, 2, 3, 4, 5, 6),
}
_VERDICTS: dict[str, Verdict] = {
    "unsupported": "unsupported",
    "raised": "error",
    "broken": "error",
    "crash": "crash",
    "timeout": "timeout",
}


class Client(Protocol):
    about: Header

    @property
    def alive(self) -> bool: ...

    def call(self, method: str, conv: Conv, arrays: Sequence[Array | None] = ()) -> Reply: ...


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
        self.case, self._truths, self._client, self._declared = (
            case,
            solution.truths,
            client,
            declared,
        )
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
        own: list[str] = [name for name in ("shape", "output") if name in self._wanted] or [
            "output"
        ]
        replies = self._ask_on_every_draw("forward", self.case.conv)
        if (last := replies[-1]).status != "ok":
            everything = last.status == "unsupported" or self._is_allowed_refusal(last)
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
        if "shape" in self._wanted and self._client.alive:
            self._shape(comparisons[0])
        return True

    def _shape(self, output: Comparison) -> None:
        self._note("shape", CheckRecord(verdict="pass"))
        if "output_shape" not in self._client.about.methods or output.actual is None:
            return
        reply = self._ask("output_shape", self.case.conv, output.truth)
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
                ruled = [self._apply_rule(conv, comparison) for comparison in comparisons]
                if refusal := next((r for r in ruled if isinstance(r, Reply)), None):
                    return replace(
                        refusal, status="broken" if refusal.status == "raised" else refusal.status
                    )
                comparisons = [r for r in ruled if isinstance(r, Comparison)]
            self._judge(name, "backward", conv, replies, comparisons)
        return None

    def _apply_rule(self, conv: Conv, comparison: Comparison) -> Comparison | Reply:
        self.custom_rule = True
        truth, index = comparison.truth, GRADIENT_CHECKS.index(comparison.name)
        bounds = {
            name: np.broadcast_to(tolerance(self.case, truth, name, self._declared), value.shape)
            for name, value in truth.values.items()
        }
        ruled = []
        for arrays in truth.values, bounds:
            given = [arrays.get(name) for name in GRADIENT_CHECKS]
            reply = self._checked(self._client.call("expected_gradients", self.case.conv, given), 3)
            if reply.status != "ok":
                return reply
            array = reply.arrays[index]
            if array is None or array.shape != comparison.expected.shape:
                return Reply(
                    "broken", f"expected_gradients must keep the shape of {comparison.name}"
                )
            ruled.append(array.astype(np.float64))
        expected, mixed = ruled
        # A rule mixes elements and so their errors; and applying it rounds once or twice more.
        bound = np.maximum(comparison.bound, np.abs(mixed)) + 2 * roundoff(conv.dtype) * np.abs(
            expected
        )
        return replace(comparison, expected=expected, bound=bound)

    def _derivative(self, method: str) -> None:
        replies = self._ask_on_every_draw(method, self.case.conv)
        if replies[-1].status != "ok":
            self._refused(replies[-1], [method])
            return
        for index, name in enumerate(_RESULTS[method]):
            self._judge(
                method, method, self.case.conv, replies, self._compare(name, replies, index)
            )

    def _ask(self, method: str, conv: Conv, truth: Truth) -> Reply:
        dtype, arrays = carrier(conv.dtype), truth.draw.arrays
        given = [None if (a := arrays[n]) is None else a.astype(dtype) for n in _ARGUMENTS[method]]
        return self._checked(self._client.call(method, conv, given), len(_RESULTS.get(method, ())))

    @staticmethod
    def _checked(reply: Reply, count: int) -> Reply:
        if reply.status == "ok" and len(reply.arrays) != count:
            return Reply("broken", f"the worker's reply is malformed: {len(reply.arrays)} arrays")
        return reply

    def _ask_on_every_draw(self, method: str, conv: Conv) -> list[Reply]:
        """The replies, up to and including the first that is not ok."""
        replies: list[Reply] = []
        twice = "repeatable" in self._wanted and method in ("forward", "backward")
        for truth in self._truths:
            reply = again = self._ask(method, conv, truth)
            if twice and reply.status == "ok":
                again = self._ask(method, conv, truth)
            if again.status == "unsupported" and replies:
                return [Reply("broken", f"unsupported on some data only: {again.text}")]
            if again.status != "ok":
                return [*replies, again]
            replies.append(reply)
            if twice:
                text = " and ".join(_differing(method, reply, again))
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
                again = self._ask(method, conv, comparison.truth) if self._client.alive else reply
                if not self._client.alive and again is not reply:
                    self._refused(again, [check])
                unstable = again.status == "ok" and comparison.name in _differing(
                    method, reply, again
                )
                found = diagnose(comparisons, self._used_layouts())
                if (
                    unstable
                    and not comparison.flaw
                    and (not found or found.kind in ("local", "spread", "not-finite"))
                ):
                    found = UNSTABLE
                if found:
                    record.kind, record.diagnosis = found.kind, found.text
                return
        self._note(check, max(comparisons, key=lambda c: c.worst[1]).record())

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


def _differing(method: str, first: Reply, second: Reply) -> list[str]:
    def bits(array: Array | None) -> bytes | None:
        return None if array is None else array.tobytes()

    results = zip(_RESULTS[method], first.arrays, second.arrays, strict=True)
    return [name for name, one, other in results if bits(one) != bits(other)]
