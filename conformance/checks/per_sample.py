"""`per_sample`: the output and each sample's own gradients, under the framework's vmap."""

from dataclasses import replace

import numpy as np

from conformance.checks.base import Request, TrialView, draws_of
from conformance.checks.values import ValueCheck
from conformance.model.conv import Conv
from conformance.model.operations import BACKWARD, OPERATIONS
from conformance.model.replies import Reply
from conformance.model.roles import OPERANDS
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients, gradient


class PerSample(ValueCheck):
    name = "per_sample"
    operation = OPERATIONS[name]
    parts = ("output", "dx", "dw", "db")
    position = 8
    label = "per sample"
    needs = (operation, BACKWARD)
    drawn = BACKWARD.arguments
    # An op need not have a batching rule to be right.
    binds_scope = False

    def request(self, conv: Conv, draw: Draw) -> Request:
        """Each sample of the case's batch becomes a batch of one."""
        stacked = {"input stack": draw.x[:, None], "cotangent stack": draw.dy[:, None]}
        return Request(self.operation, replace(conv, batch=1), draw.having(stacked))

    def replies(self, trial: TrialView, conv: Conv, scaled: bool = True) -> list[Reply]:
        if not trial.case.conv.batch:
            return [Reply("unsupported", "an empty batch has no sample to map over")]
        return trial.ask_each(self.request(conv, draw) for draw in draws_of(trial, scaled))

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        def of_one(place: int, x: Array, dy: Array) -> Array:
            if place == 0:
                return forward(conv, x, draw.w, draw.b)
            return gradient(method, conv, OPERANDS[place - 1], x, draw.w, dy)

        samples = list(zip(draw.x[:, None], draw.dy[:, None], strict=True))
        return {
            result.name: np.array([of_one(result.place, x, dy) for x, dy in samples])
            for result in self.results(conv)
        }


CHECKS = [PerSample()]
