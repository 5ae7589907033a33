"""The data of a layer that derives its kernel, or that records per-sample gradients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from conformance.checks.parameters import PARAMETERS, ParameterComparison
from conformance.checks.registry import REGISTRY
from conformance.checks.solving import Solution, solve_derived
from conformance.errors import InputError, NeedsKernel
from conformance.judging.compare import Comparison
from conformance.judging.tolerance import tolerance
from conformance.model.adapter import CannotCheck, Unaccounted
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.oracle.draws import generator
from conformance.oracle.truth import Truth
from conformance.running.processes.executor import Executor
from conformance.running.trials.data import DenseData
from conformance.spec.case import Case

_WEIGHTS = ("kernel", "bias")
# The other checks would have to choose the values of the kernel.
_POSSIBLE = ("shape", "output", "grad_input", "grad_residual", "repeatable", "reuse")


class _Inspection(BaseModel):
    """What a layer tells of itself, once it is built for a case."""

    records_samples: bool = False
    # By role, the size of the terms of each operand that it derives.
    sizes: dict[str, float] = {}
    # By name, the shape and the largest value of each trainable parameter.
    shapes: dict[str, tuple[int, ...]] = {}
    peaks: dict[str, float] = {}
    # What is wrong with the gradient of the derivation itself, if anything.
    flaw: str = ""


@dataclass(frozen=True)
class DerivedData(DenseData):
    told: _Inspection
    solved: Solution
    is_derived = True

    @property
    def solution(self) -> Solution:
        return self.solved

    @property
    def checks(self) -> Sequence[str]:
        if not PARAMETERS.applies(self.case.conv.wrt):
            return self.case.checks
        names = (PARAMETERS.name if n in PARAMETERS.replaces else n for n in self.case.checks)
        return [n for n in dict.fromkeys(names) if n != PARAMETERS.name or self.told.shapes]

    @property
    def details(self) -> dict[str, Any]:
        return {"parameter_seed": _seed(self.case)}

    def obstacles(self) -> dict[str, str]:
        if self.case.separable or self.case.literals.keys() - {"input", "cotangent"}:
            return dict.fromkeys(REGISTRY, "a derived kernel cannot take this case's values")
        impossible = REGISTRY.keys() - {*_POSSIBLE, PARAMETERS.name}
        return dict.fromkeys(impossible, "this check needs a kernel that is not derived")

    def compare(self, name: str, role: str, truth: Truth, actual: Any) -> Comparison:
        if name != PARAMETERS.name:
            return super().compare(name, role, truth, actual)
        expected, bound, told = truth.values[name], truth.sums[name], self.told
        return ParameterComparison(
            self.case,
            name,
            role,
            truth,
            expected,
            actual,
            bound,
            shapes=told.shapes,
            misled=told.flaw,
        )

    def why_unjudged(self, comparisons: Sequence[Comparison]) -> str:
        unseen = [set(c.unseen()) for c in comparisons if isinstance(c, ParameterComparison)]
        if unseen and (names := set.intersection(*unseen)):
            return f"the gradient of {min(names)} is too near zero to be judged"
        return super().why_unjudged(comparisons)


def for_layer(data: DenseData, executor: Executor) -> DenseData:
    """Asks the layer what it does with its parameters. Raises InputError if it cannot be checked.
    Any other error comes again in the trial, which gives the verdict."""
    case = data.case
    if case.expect == "rejected":
        return data
    reply = _asked(executor, "inspect", data)
    told = _Inspection.model_validate(reply.facts)
    if told.sizes and case.separable:
        return DerivedData(case, data.declared, data.info, data.solver, told, Solution("none", []))
    if told.sizes:
        return _derived(data, executor, told, reply.arrays)
    conv = case.conv
    can_map = "kernel" in conv.wrt and not (conv.neighbours or case.separable or case.empty)
    if told.records_samples and can_map and conv.batch and "per_sample" not in case.checks:
        return replace(data, case=replace(case, checks=(*case.checks, "per_sample")))
    return data


def _seed(case: Case) -> int:
    return case.data_seed % 2**31


def _asked(
    executor: Executor, request: str, data: DenseData, arrays: Sequence[Array | None] = ()
) -> Reply:
    case, info = data.case, data.info
    mode = info.inference_modes[0] if info.forward_only and info.inference_modes else ""
    reply = executor.call(
        request, case.conv, arrays, bias=case.bias, parameter_seed=_seed(case), mode=mode
    )
    if reply.kind == Unaccounted.__name__:
        raise NeedsKernel(reply.text)
    if reply.kind == CannotCheck.__name__ or (request == "carry" and not reply.ok):
        raise InputError(reply.text)
    return reply


def _derived(
    data: DenseData, executor: Executor, told: _Inspection, arrays: Sequence[Array]
) -> DerivedData:
    case = data.case
    operands = {
        role: array for role, array in zip(_WEIGHTS, arrays, strict=True) if role in told.sizes
    }
    has_gradients = bool(PARAMETERS.applies(case.conv.wrt) and told.shapes)
    if has_gradients and case.bias and "bias" not in case.conv.wrt:
        case = replace(case, conv=replace(case.conv, wrt=(*case.conv.wrt, "bias")))
    solution = solve_derived(case, operands, told.sizes, data.declared)
    if has_gradients:
        truths = [_carried(data, executor, told, truth) for truth in solution.truths]
        solution = replace(solution, truths=truths)
    return DerivedData(data.case, data.declared, data.info, data.solver, told, solution)


def _carried(data: DenseData, executor: Executor, told: _Inspection, truth: Truth) -> Truth:
    """With the parameters' gradients among its values, and their bounds among its sums."""

    def carry(gradients: Mapping[str, Array]) -> Array:
        arrays = [gradients.get(role) for role in _WEIGHTS]
        return np.asarray(_asked(executor, "carry", data, arrays).arrays[0], np.float64)

    exact = {role: truth.values[f"grad_{role}"] for role in told.sizes}
    bounds = {
        role: np.broadcast_to(
            tolerance(data.case, truth, f"grad_{role}", role, data.declared), a.shape
        )
        for role, a in exact.items()
    }
    # Errors as large as the bounds are carried back too. They are scaled to suit any dtype.
    rng, scale = generator(data.case, "errors"), max(b.max(initial=0) for b in bounds.values()) or 1
    errors = [
        carry({role: b / scale * rng.choice([-1, 1], b.shape) for role, b in bounds.items()})
        for _ in range(2)
    ]
    bound, start = np.abs(errors).max(axis=0) * scale, 0
    # Where the terms of a gradient cancel, their rounding errors stay.
    terms = max(bounds[role].max(initial=0) * size for role, size in told.sizes.items())
    for name, shape in told.shapes.items():
        place = slice(start, start := start + math.prod(shape))
        bound[place] = max(bound[place].max(initial=0), terms / told.peaks[name])
    values = {**truth.values, PARAMETERS.name: carry(exact)}
    # Near the largest number, it depends on the order of a sum whether it overflows.
    largest = 2.0**14 if data.case.conv.arithmetic == "float16" else np.inf
    bound[~(np.abs(values[PARAMETERS.name]) + bound < largest)] = np.inf
    return replace(truth, values=values, sums={**truth.sums, PARAMETERS.name: bound})
