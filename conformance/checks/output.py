"""`output`: the values of the forward pass."""

from collections.abc import Collection

from conformance.checks.base import Proof, TrialView
from conformance.checks.values import ValueCheck
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.model.conv import Conv
from conformance.model.operations import FORWARD
from conformance.oracle import neighbours
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients


class Output(ValueCheck):
    name = "output"
    operation = FORWARD
    position = 1
    default = True
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        if conv.neighbours:
            return {self.name: neighbours.output(conv, draw)}
        return {self.name: forward(conv, draw.x, draw.w, draw.b)}

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        request = self.request(trial.case.conv, trial.truths[0].draw)
        if trial.case.expect == "rejected":
            words = "accepted a request that has no meaning, and returned the shape"
            return Proof(request, "got is not None", f"{words!r}, got.shape")
        if trial.case.empty:
            words = "there is no output position, yet the output has the shape"
            return Proof(request, "got.size", f"{words!r}, got.shape")
        return super().proof(trial, record, evidence)


OUTPUT = Output()
CHECKS = [OUTPUT]
