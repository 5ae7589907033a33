"""`grad_input`, `grad_kernel`, `grad_bias` and so on: the results of one backward pass."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from conformance.checks.base import TrialView
from conformance.checks.values import Result, ValueCheck
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import Diagnosis
from conformance.judging.tolerance import tolerance
from conformance.model.conv import Conv
from conformance.model.dtypes import roundoff
from conformance.model.operations import BACKWARD, CUSTOM_RULE
from conformance.model.replies import Reply
from conformance.model.roles import DIFFERENTIABLE, OPERANDS
from conformance.oracle import neighbours
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients, gradient


class Gradient(ValueCheck):
    operation = BACKWARD
    default = True
    allows_custom_rule = allows_neighbours = True

    def __init__(self, operand: str) -> None:
        self.operand = operand
        self.name = f"grad_{operand}"
        if operand in OPERANDS:
            self.position = 2 + OPERANDS.index(operand)
        else:
            self.position, self.neighbour = 12, operand

    def applies(self, wrt: Collection[str]) -> bool:
        return self.operand in wrt

    def is_offered(self, operations: Collection[str], offers: Collection[str]) -> bool:
        return super().is_offered(operations, offers) and self.operand in offers

    def results(self, conv: Conv) -> list[Result]:
        return [Result(self.name, BACKWARD.on(conv).results.index(f"{self.operand} gradient"))]

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        if conv.neighbours:
            return {self.name: neighbours.gradient_of(method, conv, self.operand, draw)}
        return {self.name: gradient(method, conv, self.operand, draw.x, draw.w, draw.dy)}

    def run(self, trial: TrialView) -> None:
        conv = trial.case.conv
        joint = self.replies(trial, conv)[-1]
        divisible = len(conv.wrt) > 1 and joint.status in ("unsupported", "raised", "broken")
        if not divisible or trial.allows(joint):
            self._run_on(trial, conv)
            return
        # One gradient's refusal must not hide what the others do, so each is asked for alone.
        alone = {operand: replace(conv, wrt=(operand,)) for operand in conv.wrt}
        statuses = {trial.ask_on_every_draw(BACKWARD, one)[-1].status for one in alone.values()}
        self._run_on(trial, alone[self.operand])
        explaining = statuses - {"ok", "gone"}
        if joint.status != "unsupported":
            explaining -= {"unsupported"}
        if not explaining:
            trial.note_refusal(self.name, joint)

    def _run_on(self, trial: TrialView, conv: Conv) -> None:
        replies = trial.ask_on_every_draw(BACKWARD, conv)
        if not replies[-1].ok:
            trial.note_refusal(self.name, replies[-1])
            return
        comparisons = []
        for comparison in self.compare_all(trial, self.results(conv)[0], replies):
            ruled = self.under_custom_rule(trial, comparison)
            if isinstance(ruled, Reply):
                trial.note_refusal(self.name, ruled)
                return
            comparisons.append(ruled)
        self.judge(trial, conv, replies, comparisons)

    def under_custom_rule(self, trial: TrialView, comparison: Comparison) -> Comparison | Reply:
        """The comparison with what a custom rule makes of it, or the reply that prevents that."""
        if not (trial.offers(CUSTOM_RULE) and self.operand in OPERANDS):
            return comparison
        case, truth = comparison.case, comparison.truth
        bounds = {
            check.name: np.broadcast_to(
                tolerance(case, truth, check.name, check.operand, trial.data.declared),
                truth.values[check.name].shape,
            )
            for check in CHECKS
            if check.name in truth.values
        }
        ruled = []
        for arrays in truth.values, bounds:
            reply = trial.under_custom_rule(
                case.conv.bare, [arrays.get(c.name) for c in CHECKS[:3]]
            )
            if not reply.ok:
                return replace(reply, status="broken") if reply.status == "raised" else reply
            array = reply.arrays[OPERANDS.index(self.operand)]
            if array is None or array.shape != comparison.expected.shape:
                return Reply("broken", f"{CUSTOM_RULE.name} must keep the shape of {self.name}")
            ruled.append(array.astype(np.float64))
        expected, mixed = ruled
        # A rule mixes elements and so their errors; and applying it rounds once or twice more.
        rounding = 2 * roundoff(case.conv.arithmetic) * np.abs(expected)
        bound = np.maximum(comparison.bound, np.abs(mixed)) + rounding
        return replace(comparison, expected=expected, bound=bound)

    def diagnose(
        self, trial: TrialView, conv: Conv, comparisons: list[Comparison]
    ) -> Diagnosis | None:
        failed = [comparison for comparison in comparisons if not comparison.passed]
        cut = trial.ask_on_every_draw(BACKWARD, conv)[0].facts.get("cut", ())
        if conv.wrt.index(self.operand) in cut:
            return Diagnosis(
                "cut",
                f"the graph is cut: no gradient leads from the output back to the {self.operand}, "
                "as after detach(), .data or a new Parameter. For a layer, give its class as like; "
                "for an inference kernel, say forward_only",
            )
        for other in CHECKS:
            if other is not self and all(other.would_pass(trial, c) for c in failed):
                text = f"the gradients are swapped: this is the right {other.name}"
                return Diagnosis("swapped", text)
        return super().diagnose(trial, conv, comparisons)

    def would_pass(self, trial: TrialView, other: Comparison) -> bool:
        """Whether another gradient's values are right for this one, and too many to be chance."""
        if other.actual is None or self.name not in other.truth.values:
            return False
        own = self.compare(trial, self.results(trial.case.conv)[0], other.truth, other.actual)
        return own.passed and int(np.count_nonzero(other.actual)) > 1


CHECKS = [Gradient(operand) for operand in DIFFERENTIABLE]
