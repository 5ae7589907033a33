"""`final_state`: the last samples of a causal convolution, which its next call starts from."""

from collections.abc import Collection

from conformance.checks.values import Result, ValueCheck
from conformance.model.conv import Conv
from conformance.model.operations import FORWARD
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.neighbours import final_state
from conformance.oracle.truth import Gradients


class FinalState(ValueCheck):
    name = "final_state"
    neighbour = "state"
    operation = FORWARD
    position = 13
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def results(self, conv: Conv) -> list[Result]:
        return [Result(self.name, 1)]

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        return {self.name: final_state(conv, draw)}


FINAL_STATE = FinalState()
CHECKS = [FINAL_STATE]
