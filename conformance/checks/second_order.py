"""`second_order`: the gradients of `<dx,vx> + <dw,vw> + <db,vb>` by x, w and dy.

The Hessian by x alone is zero, and would prove nothing.
"""

import numpy as np

from conformance.checks.base import TrialView
from conformance.checks.forward_mode import output_tangent
from conformance.checks.values import Result, ValueCheck
from conformance.judging.compare import Comparison
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier
from conformance.model.operations import OPERATIONS
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients, Truth


class SecondOrder(ValueCheck):
    name = "second_order"
    operation = OPERATIONS[name]
    parts = ("by input", "by kernel", "by cotangent")
    position = 6
    label = "second order"

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        # That sum is the product of the output's tangent with dy: two losses like the usual one.
        values = (
            method.grad_input(conv, draw.or_zeros("kernel tangent"), draw.dy),
            method.grad_kernel(conv, draw.or_zeros("input tangent"), draw.dy),
            output_tangent(conv, draw),
        )
        return {result.name: values[result.place] for result in self.results(conv)}

    def compare(
        self, trial: TrialView, result: Result, truth: Truth, actual: Array | None
    ) -> Comparison:
        """None stands for zeros."""
        if actual is None:
            actual = np.zeros(truth.values[result.name].shape, carrier(trial.case.conv.dtype))
        return super().compare(trial, result, truth, actual)


CHECKS = [SecondOrder()]
