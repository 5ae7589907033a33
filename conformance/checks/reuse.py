"""`reuse`: one kernel, used as training and inference use it, still gives the exact results."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conformance.checks import gradients
from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.checks.final_state import FINAL_STATE
from conformance.checks.output import OUTPUT
from conformance.checks.parameters import PARAMETERS
from conformance.checks.values import ValueCheck, values_proof
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD
from conformance.model.conv import Conv
from conformance.model.operations import BACKWARD, FORWARD, Operation
from conformance.model.replies import UNJUDGED, Reply
from conformance.model.usages import (
    APART,
    INTERLEAVED,
    REFILLED,
    RESIZED,
    RESUMED,
    TRACED,
    TWICE,
    UPDATED,
    words_for,
)
from conformance.oracle.truth import Truth

_DIAGNOSES = {
    APART: "what the forward pass saves for the backward pass is wrong",
    INTERLEAVED: "calls disturb each other, as when they share a workspace or a result's buffer",
    TWICE: "the backward pass spoils what the forward pass has saved",
    UPDATED: "it misses a change of its weights, as a packed kernel that is stale does",
    RESUMED: "inference leaves something behind that training then uses",
    REFILLED: "a result shares its memory with the input",
    TRACED: "it takes a size that is unknown while it is traced for some number",
    RESIZED: "it keeps something from an earlier call, such as a plan for that call's sizes",
}
_WEIGHTS = ("kernel", "bias", "norm")


class _Step(NamedTuple):
    operation: Operation
    usage: str = ""
    mode: str = ""
    # For RESIZED: the convolution of the call that comes first.
    first: Conv | None = None


class Reuse(Check):
    name = "reuse"
    operation = BACKWARD
    position = 15
    label = "reuse"
    needs = ()
    repeats_calls = True
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def run(self, trial: TrialView) -> None:
        # Where one plain call is wrong, every step would only say the same again.
        if trial.verdict in BAD:
            return
        operations = [one for one in (FORWARD, BACKWARD) if _is_computed(trial, one)]
        truths = [truth for truth in trial.truths if not truth.draw.variant]
        # A large scale would hide an error of a fixed size.
        unscaled = replace(truths[0], draw=replace(truths[0].draw, exponents={}))
        for step in _steps(trial, operations):
            # An inference path may round otherwise, which only the later draws would show.
            for truth in truths if step.mode and step.operation == FORWARD else [unscaled]:
                if not self._passes(trial, step, truth):
                    return
        if not trial.judged(self.name):
            text = "the backend computes no step of it"
            trial.note(self.name, CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text))

    def _passes(self, trial: TrialView, step: _Step, truth: Truth) -> bool:
        """A step that the framework lacks or refuses is left out."""
        conv, where = trial.case.conv, words_for(step.usage, step.mode)
        request = Request(step.operation, conv, truth.draw, usage=step.usage, mode=step.mode)
        requests = [_resized(request, step.first), request] if step.first else [request]
        for one in requests:
            reply = trial.ask(one)
            if reply.status == "unsupported" or trial.allows(reply):
                return True
            if not reply.ok:
                trial.note_refusal(self.name, replace(reply, text=f"{where}: {reply.text}"))
                trial.call_chains[self.name] = requests
                return False
        for comparison in _comparisons(trial, step.operation, truth, reply):
            record = _record(comparison, reply, step)
            trial.note(self.name, record, comparison)
            if record.verdict != "pass":
                trial.call_chains[self.name] = requests
                return False
        return True

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        *earlier, request = trial.call_chains[self.name]
        proof = Proof(request, "reply.changed", "'it changed', reply.changed")
        if evidence and not evidence.passed:
            proof = values_proof(request, request.operation.results.index(evidence.role), evidence)
        return replace(proof, guarded=True, earlier=earlier)


def _is_computed(trial: TrialView, operation: Operation) -> bool:
    case = trial.case
    # Behind an activation, separable data has no exact gradients.
    lacks_gradients = not case.conv.wrt or (case.separable and case.conv.activation)
    if not trial.offers(operation) or (operation == BACKWARD and lacks_gradients):
        return False
    reply = trial.ask_on_every_draw(operation)[-1]
    return reply.status != "unsupported" and not trial.allows(reply)


def _steps(trial: TrialView, operations: list[Operation]) -> Iterator[_Step]:
    """The plainest first, as a failure names the first that goes wrong."""
    trains, usages = BACKWARD in operations, trial.usages
    if trial.case.separable:
        # Other data beside such arrays would not fit into memory.
        usages = [usage for usage in usages if usage not in (APART, INTERLEAVED, TWICE)]
    yield from (_Step(operation) for operation in operations)
    if UPDATED in usages and trains:
        yield from (_Step(operation, UPDATED) for operation in operations)
    if APART in usages and trains:
        yield _Step(BACKWARD, APART)
    if INTERLEAVED in usages:
        yield from (_Step(operation, INTERLEAVED) for operation in operations)
    if TWICE in usages and trains:
        yield _Step(BACKWARD, TWICE)
    if REFILLED in usages and FORWARD in operations:
        yield _Step(FORWARD, REFILLED)
    if TRACED in usages:
        yield from (_Step(operation, TRACED) for operation in operations)
    for other in trial.other_sizes():
        yield from (_Step(operation, RESIZED, first=other) for operation in operations)
    for mode in trial.modes if FORWARD in operations else ():
        yield _Step(FORWARD, UPDATED if trains and UPDATED in usages else "", mode)
    # An inference path may keep a buffer for its result.
    if INTERLEAVED in usages and FORWARD in operations:
        yield from (_Step(FORWARD, INTERLEAVED, mode) for mode in trial.modes[:1])
    if RESUMED in usages and trains:
        yield from (_Step(BACKWARD, RESUMED, mode) for mode in trial.modes)


def _resized(request: Request, conv: Conv) -> Request:
    """The same weights, with the other arrays cut off or repeated to fit."""
    arrays = request.draw.arrays
    roles = [role for role in request.operation.arguments if role not in _WEIGHTS]
    draw = request.draw.having({role: np.resize(arrays[role], conv.shape(role)) for role in roles})
    return Request(request.operation, conv, draw)


def _comparisons(
    trial: TrialView, operation: Operation, truth: Truth, reply: Reply
) -> Iterator[Comparison]:
    conv = trial.case.conv
    checks: list[ValueCheck] = [OUTPUT, FINAL_STATE] if conv.final_state else [OUTPUT]
    if operation == BACKWARD:
        checks = [*gradients.CHECKS]
        if trial.data.is_derived:
            checks = [check for check in checks if check.name not in PARAMETERS.replaces]
            checks += [PARAMETERS] * (PARAMETERS.name in truth.values)
        checks = [check for check in checks if check.applies(conv.wrt)]
    for check in checks:
        (result,) = check.results(conv)
        found: Comparison | Reply = check.compare(trial, result, truth, reply.arrays[result.place])
        if isinstance(check, gradients.Gradient) and isinstance(found, Comparison):
            found = check.under_custom_rule(trial, found)
        # A rule that cannot be applied is reported by the gradient's own check.
        if isinstance(found, Comparison):
            yield found


def _record(comparison: Comparison, reply: Reply, step: _Step) -> CheckRecord:
    where, record = words_for(step.usage, step.mode), comparison.record()
    if reply.changed:
        text = f"{where}, it changed the {' and '.join(reply.changed)} that it was given"
        return CheckRecord(verdict="fail", kind="changed", detail=text)
    if record.verdict == "pass":
        return CheckRecord(verdict="pass")
    record.detail = f"{where}, {comparison.name}: {record.detail}"
    if step.mode and step.usage in ("", UPDATED):
        record.kind, record.diagnosis = "inference", f"it is wrong {where}, and right otherwise"
    elif step.usage:
        record.kind, record.diagnosis = step.usage, _DIAGNOSES[step.usage]
    return record


REUSE = Reuse()
CHECKS = [REUSE]
