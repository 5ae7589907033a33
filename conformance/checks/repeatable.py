"""`repeatable`: two calls on the same data give the same bits."""

from collections.abc import Collection

from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.checks.values import differ
from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import UNSTABLE
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD
from conformance.model.operations import BACKWARD, FORWARD, Operation
from conformance.model.roles import base


class Repeatable(Check):
    name = "repeatable"
    operation = BACKWARD
    repeats_calls = True
    position = 7
    label = "repeatable"
    allows_custom_rule = allows_neighbours = True
    needs = ()

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def run(self, trial: TrialView) -> None:
        for operation in _operations(trial):
            # An accelerator's kernels promise equal bits only if they are asked to.
            asked, conv = trial.on_accelerator, trial.case.conv
            requests = [Request(operation, conv, t.draw, deterministic=asked) for t in trial.truths]
            replies = trial.ask_each(requests) if asked else trial.ask_on_every_draw(operation)
            if not replies[-1].ok:
                # A gradient's own check reports its error, where the case has that check.
                if replies[-1].status == "unsupported" or trial.verdict not in BAD:
                    trial.note_refusal(self.name, replies[-1])
                return
            for request, first in zip(requests, replies, strict=True):
                again = trial.ask(request)
                if not again.ok:
                    trial.note_refusal(self.name, again)
                    return
                results = zip(request.operation.results, first.arrays, again.arrays, strict=True)
                differing = [role for role, one, other in results if differ(one, other)]
                trial.note(self.name, _record(differing), request)

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        operation = _operations(trial)[-1]
        if record.verdict == "fail" and self.name in trial.culprits:
            operation = trial.culprits[self.name].operation
        # Sums of integers are exact in any order, so it takes real values where there are any.
        draw = max((truth.draw for truth in trial.truths), key=lambda draw: draw.kind == "real")
        request = Request(operation, trial.case.conv, draw, deterministic=trial.on_accelerator)
        fault = "[a.tobytes() for a in results] != [a.tobytes() for a in compute()]"
        return Proof(request, fault, repr("two calls on the same data gave different bits"))


def _operations(trial: TrialView) -> list[Operation]:
    asked = [FORWARD, BACKWARD] if trial.case.conv.wrt else [FORWARD]
    return list(filter(trial.offers, asked))


def _record(differing: list[str]) -> CheckRecord:
    if not differing:
        return CheckRecord(verdict="pass")
    names = [role if role == base(role) else f"grad_{base(role)}" for role in differing]
    detail = f"two calls gave different bits in {' and '.join(names)}"
    return CheckRecord(verdict="fail", kind=UNSTABLE.kind, detail=detail, diagnosis=UNSTABLE.text)


CHECKS = [Repeatable()]
