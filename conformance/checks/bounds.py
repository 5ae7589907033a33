"""`bounds`: no call changes the guard bands round its operands and its fresh memory."""

from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.model.operations import FORWARD
from conformance.model.replies import Reply


class Bounds(Check):
    """It makes no call of its own: the trial shows it the reply to every other."""

    name = "bounds"
    operation = FORWARD
    position = 9
    implicit = True
    needs = ()
    allows_custom_rule = allows_neighbours = True
    compares_values = False

    def observe(self, trial: TrialView, request: Request, reply: Reply) -> None:
        if reply.out_of_bounds:
            verb = reply.out_of_bounds[0].verb
            detail = f"{request.operation.name} " + "; and ".join(map(str, reply.out_of_bounds))
            record = CheckRecord(verdict="fail", kind=f"{verb}-outside", detail=detail)
            record.diagnosis = f"it {verb} outside a buffer"
            trial.note(self.name, record, request)
        elif reply.ok and trial.guarded and not request.conv.split and not trial.judged(self.name):
            trial.note(self.name, CheckRecord(verdict="pass"))

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        request = trial.culprits[self.name]
        return Proof(request, "reply.out_of_bounds", "*reply.out_of_bounds", guarded=True)


BOUNDS = Bounds()
CHECKS = [BOUNDS]
