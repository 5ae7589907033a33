"""`bounds`: no call changes the guard bands round its operands and its fresh memory."""

from conformance.checks.base import Check, Examiner, Proof, Request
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
    allows_custom_rule = True
    compares_values = False

    def observe(self, trial: Examiner, request: Request, reply: Reply) -> None:
        if reply.trespasses:
            detail = f"{request.operation.name} " + "; and ".join(reply.trespasses)
            wrote = reply.trespasses[0].startswith("wrote")
            word = "wrote" if wrote else "read"
            record = CheckRecord(verdict="fail", kind=f"{word}-outside", detail=detail)
            record.diagnosis = f"it {word} outside a buffer"
            trial.note(self.name, record)
        elif reply.ok and trial.guarded and not trial.judged(self.name):
            trial.note(self.name, CheckRecord(verdict="pass"))

    def proof(self, trial: Examiner, record: CheckRecord, evidence: Comparison | None) -> Proof:
        assert trial.trespass
        return Proof(trial.trespass, "reply.trespasses", "*reply.trespasses", guarded=True)


BOUNDS = Bounds()
CHECKS = [BOUNDS]
