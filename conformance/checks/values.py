"""The usual kind of check: ask for an operation, and hold its results against the exact ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.judging import causes
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import UNSTABLE, VAGUE, Diagnosis, diagnose
from conformance.judging.misfusions import misfusion
from conformance.judging.records import CheckRecord
from conformance.judging.seams import at_a_seam
from conformance.model.conv import Conv
from conformance.model.replies import UNJUDGED, Reply
from conformance.model.roles import is_wanted
from conformance.oracle import adjoint
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.magnitudes import Exponents
from conformance.oracle.truth import Truth


class Result(NamedTuple):
    """One compared array: its name in a truth, and its place among the operation's results."""

    name: str
    place: int


class ValueCheck(Check):
    """A subclass gives `name`, `operation` and `truth`, and `parts` if it has several results."""

    # What a message calls each of the operation's results.
    parts: tuple[str, ...] = ()

    def results(self, conv: Conv) -> list[Result]:
        if not self.parts:
            return [Result(self.name, 0)]
        return [
            Result(f"{self.name}: {part}", place)
            for place, part in enumerate(self.parts)
            if is_wanted(self.operation.results[place], conv)
        ]

    def request(self, conv: Conv, draw: Draw) -> Request:
        return Request(self.operation, conv, draw)

    def replies(self, trial: TrialView, conv: Conv, scaled: bool = True) -> list[Reply]:
        return trial.ask_on_every_draw(self.operation, conv, scaled)

    def run(self, trial: TrialView) -> None:
        replies = self.replies(trial, trial.case.conv)
        if not replies[-1].ok:
            trial.note_refusal(self.name, replies[-1])
            return
        for result in self.results(trial.case.conv):
            self.judge(trial, trial.case.conv, replies, self.compare_all(trial, result, replies))

    def compare_all(
        self, trial: TrialView, result: Result, replies: Sequence[Reply]
    ) -> list[Comparison]:
        pairs = zip(trial.truths, replies, strict=True)
        return [self._of_any_copy(trial, result, truth, reply) for truth, reply in pairs]

    def _of_any_copy(
        self, trial: TrialView, result: Result, truth: Truth, reply: Reply
    ) -> Comparison:
        """The first device's, unless only another's is wrong."""
        first = self.compare(trial, result, truth, reply.arrays[result.place])
        others = (self.compare(trial, result, truth, copy[result.place]) for copy in reply.copies)
        wrong = next((one for one in others if not one.passed), None) if first.passed else None
        return replace(wrong, part=f"{wrong.part} on another device".strip()) if wrong else first

    def compare(
        self, trial: TrialView, result: Result, truth: Truth, actual: Array | None
    ) -> Comparison:
        role = self.operation.on(trial.case.conv).results[result.place]
        found = trial.data.compare(result.name, role, truth, actual)
        return replace(found, part=self.parts[result.place]) if self.parts else found

    def judge(
        self, trial: TrialView, conv: Conv, replies: Sequence[Reply], comparisons: list[Comparison]
    ) -> None:
        """Note the verdict on one result. There is a reply and a comparison for each draw."""
        for reply, comparison in zip(replies, comparisons, strict=True):
            if reply.changed:
                changed = " and ".join(reply.changed)
                text = f"{self.operation.name} changed the {changed} that it was given"
                record = CheckRecord(verdict="fail", kind="changed", detail=text)
                trial.note(self.name, record, comparison)
                return
            if not comparison.passed:
                found, evidence = None, comparison
                if comparison.is_whole:
                    found, evidence = self.explain(trial, conv, comparisons)
                record = evidence.record()
                if found:
                    record.kind, record.diagnosis = found.kind, found.text
                trial.note(self.name, record, evidence)
                return
        if text := trial.data.why_unjudged(comparisons):
            trial.note(self.name, CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text))
        else:
            trial.note(self.name, max(comparisons, key=lambda c: c.worst[1]).record())

    def explain(
        self, trial: TrialView, conv: Conv, comparisons: list[Comparison]
    ) -> tuple[Diagnosis | None, Comparison]:
        """The kind of mistake, and the comparison that shows it on the plainest data."""
        failed = _most_telling(comparisons)
        place = self.result_of(failed).place

        def answered(comparison: Comparison, exponents: Exponents, reply: Reply) -> Comparison:
            truth = causes.rescaled(comparison, exponents).truth
            return self.compare(trial, self.result_of(failed), truth, reply.arrays[place])

        def again(exponents: Exponents, unpoisoned: tuple[str, ...]) -> Comparison | None:
            request = self.request(conv, replace(failed.truth.draw, exponents=exponents))
            reply = trial.ask(replace(request, unpoisoned=unpoisoned))
            return answered(failed, exponents, reply) if reply.ok else None

        def alike(found: list[Comparison], one: Comparison) -> list[Comparison]:
            return [c for c in found if c.truth.draw.variant == one.truth.draw.variant]

        cause = causes.memory_cause(failed, self.operation.on(conv).arguments, again)
        if any(c.truth.draw.exponents for c in comparisons):
            replies = self.replies(trial, conv, scaled=False)
            if replies[-1].ok:
                plain = [answered(c, {}, r) for c, r in zip(comparisons, replies, strict=True)]
                if not cause and not all(comparison.passed for comparison in plain):
                    wrong = _most_telling(plain)
                    return self.diagnose(trial, conv, alike(plain, wrong)), wrong
                if failed.truth.draw.exponents and not cause:
                    return causes.magnitude_cause(failed, again)
        return cause or self.diagnose(trial, conv, alike(comparisons, failed)), failed

    def diagnose(
        self, trial: TrialView, conv: Conv, comparisons: list[Comparison]
    ) -> Diagnosis | None:
        failed = next(comparison for comparison in comparisons if not comparison.passed)

        def recompute(conv: Conv, draw: Draw) -> Array:
            return self.truth(conv, draw, adjoint)[failed.name]

        found = at_a_seam(comparisons, recompute) or misfusion(comparisons)
        found = found or diagnose(comparisons, recompute, trial.layouts)
        if found and found.kind in (*VAGUE, "precision"):
            again = trial.ask(self.request(conv, failed.truth.draw))
            if again.ok and differ(failed.actual, again.arrays[self.result_of(failed).place]):
                return UNSTABLE
        return found

    def result_of(self, comparison: Comparison) -> Result:
        return next(r for r in self.results(comparison.case.conv) if r.name == comparison.name)

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        conv = trial.case.conv
        # After an error or a crash no one draw is known to be the cause, so the first serves.
        evidence = evidence or self.compare(trial, self.results(conv)[0], trial.truths[0], None)
        request = self.request(conv, evidence.truth.draw)
        if record.kind == "changed":
            words = repr("the call changed an array that it was given")
            return Proof(request, "changed()", words, uses=("changed",))
        proof = values_proof(request, self.result_of(evidence).place, evidence)
        return replace(proof, guarded=record.kind in causes.MEMORY_KINDS)


def _most_telling(comparisons: Sequence[Comparison]) -> Comparison:
    """The first that has failed, or the first with a NaN, since the diagnosis is about that."""
    return max((c for c in comparisons if not c.passed), key=lambda c: bool(c.not_finite.any()))


def values_proof(request: Request, index: int, comparison: Comparison) -> Proof:
    if not comparison.is_whole:
        return _sampled_proof(request, index, comparison)
    arrays = {"expected": (comparison.role, comparison.expected * comparison.scale)}
    bounds = np.asarray(comparison.bound) * comparison.scale
    bound = repr(float(bounds.max(initial=0)))
    if len(np.unique(bounds)) > 1:
        arrays["bound"], bound = (comparison.role, bounds), "bound"
    wrong = f"~(abs(got - expected) <= {bound})"
    if not (np.isfinite(comparison.expected).all() and np.isfinite(bounds).all()):
        arrays["bound"] = (comparison.role, np.broadcast_to(bounds, comparison.expected.shape))
        close = "np.isclose(got, expected, 0, np.nan_to_num(bound), equal_nan=True)"
        wrong = f"~({close} | np.isinf(bound))"
    return Proof(
        request,
        f"got.shape != expected.shape or got.dtype != dtype or np.any({wrong})",
        f'{comparison.name!r}, got.shape, got.dtype, got.ravel(), "\\nexpected", expected.shape, '
        f'expected.ravel(), "\\nfirst wrong at", got.shape == expected.shape and '
        f"np.argwhere({wrong})[:5].tolist()",
        arrays,
        index=index,
    )


def _sampled_proof(request: Request, index: int, comparison: Comparison) -> Proof:
    exact = {at: value for at, (value, _) in comparison.samples().items()}
    bound = float(max(bound for _, bound in comparison.samples().values()))
    close = f"all(abs(got[at] - exact[at]) <= {bound} for at in exact)"
    values = "got.shape == shape and {at: float(got[at]) for at in exact}"
    words = f'{comparison.name!r}, got.shape, {values}, "\\nexpected", exact'
    fault = f"got.shape != shape or not {close}"
    return Proof(request, fault, words, samples=(comparison.role, exact), index=index)


def differ(one: Array | None, other: Array | None) -> bool:
    """Whether two results differ in any bit."""
    if one is None or other is None:
        return one is not other
    return one.tobytes() != other.tobytes()
