"""`ensemble`: the output and the gradients for each of several kernels, under vmap."""

import numpy as np

from conformance.checks.values import ValueCheck
from conformance.model.conv import Conv
from conformance.model.operations import BACKWARD, OPERATIONS
from conformance.model.roles import OPERANDS
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import STACK, Draw
from conformance.oracle.truth import Gradients, gradient


class Ensemble(ValueCheck):
    name = "ensemble"
    operation = OPERATIONS[name]
    parts = ("output", "dx", "dw", "db")
    position = 11
    label = "ensemble"
    needs = (operation, BACKWARD)
    binds_scope = False

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        def of_member(place: int, member: int) -> Array:
            w, dy = draw.arrays["kernel stack"][member], draw.arrays["cotangent stack"][member]
            if place == 0:
                bs = draw.arrays.get("bias stack")
                return forward(conv, draw.x, w, None if bs is None else bs[member])
            return gradient(method, conv, OPERANDS[place - 1], draw.x, w, dy)

        return {
            result.name: np.array([of_member(result.place, member) for member in range(STACK)])
            for result in self.results(conv)
        }


CHECKS = [Ensemble()]
