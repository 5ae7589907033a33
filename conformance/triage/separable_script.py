"""The parts of a script that builds separable data itself, and checks a few exact values."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance.checks.base import Proof, Request
from conformance.model.computation import Computation
from conformance.model.layouts import Layouts, permutation, reorder
from conformance.model.roles import symbol
from conformance.oracle.separable import Signs, signs
from conformance.running.separable_trial import Witness
from conformance.triage import listing

_OUTER = """def outer(*vectors):
    product = np.ones((), dtype)
    for vector in vectors:
        product = np.multiply.outer(product, vector.astype(dtype))
    return product"""


def request_with_shapes(case: Computation, witness: Witness) -> Request:
    """Its arrays have the right shapes, and take no room."""
    arrays = {role: np.broadcast_to(0.0, case.shape(role)) for role in witness.recipes}
    return replace(witness.request, draw=witness.request.draw.having(arrays))


def proof(case: Computation, witness: Witness, layouts: Layouts, guarded: bool) -> Proof:
    request, role = request_with_shapes(case, witness), witness.role
    if guarded:
        return Proof(request, "reply.trespasses", "*reply.trespasses", guarded=True)
    shape = layouts.shape(role, case.shape(role))
    close = f"all(abs(got[at] - exact[at]) <= {witness.bound} for at in exact)"
    values = f"got.shape == {shape} and {{at: float(got[at]) for at in exact}}"
    fault = f"got.shape != {shape} or not {close}"
    words = f'{role!r}, got.shape, {values}, "\\nexpected", exact'
    return Proof(request, fault, words, index=request.operation.results.index(role))


def data_lines(case: Computation, witness: Witness, layouts: Layouts) -> list[str]:
    source = listing.functions({"signs": inspect.getsource(signs)}, {}, case.conv)["signs"]
    lines = [source, _OUTER]
    for role in witness.request.operation.arguments:
        if role in witness.recipes:
            value = _built(case, role, witness.recipes[role], layouts)
            lines.append(f"{symbol(role)} = {value}  # {layouts.letters(role)}")
    exact = {
        written_index(case, witness.role, at, layouts): v for at, v in witness.expected.items()
    }
    return [*lines, f"exact = {exact}"]


def _built(
    case: Computation, role: str, recipe: Sequence[Sequence[Signs]], layouts: Layouts
) -> str:
    axes = []
    for factors in recipe:
        calls = [f"signs{tuple(factor)}" for factor in factors]
        axes.append(calls[0] if len(calls) == 1 else f"np.kron({', '.join(calls)})")
    canonical, letters = layouts.canonical(role), layouts.letters(role)
    if "M" not in letters:
        return f"outer({', '.join(reorder(axes, canonical, letters))})"
    split = reorder(layouts.shape(role, case.shape(role)), letters, canonical)
    order = permutation(canonical, letters)
    return f"outer({', '.join(axes)}).reshape{split}.transpose({order}).copy()"


def written_index(
    case: Computation, role: str, index: Sequence[int], layouts: Layouts
) -> tuple[int, ...]:
    if "M" in layouts.letters(role):
        index = (*divmod(index[0], case.conv.out_channels // case.conv.in_channels), *index[2:])
    return reorder(index, layouts.canonical(role), layouts.letters(role))
