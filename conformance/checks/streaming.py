"""`streaming`: uneven chunks and single steps give the output and the state of one call.

Each piece starts from the state that the piece before it has returned, once that has passed.
"""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.checks.values import values_proof
from conformance.judging.compare import Comparison
from conformance.judging.misfusions import wrong_state
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD
from conformance.model.conv import Conv
from conformance.model.operations import FORWARD, STEP
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.neighbours import final_state
from conformance.oracle.truth import Truth

# After so many pieces, the rest is one chunk.
_PIECES = 12
_ALONG_THE_AXIS = ("input", "residual", "cotangent")


class Streaming(Check):
    name = "streaming"
    operation = STEP
    position = 14
    label = "streaming"
    neighbour = "state"
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def is_offered(self, operations: Collection[str], offers: Collection[str]) -> bool:
        return STEP.name in operations or (FORWARD.name in operations and "chunks" in offers)

    def run(self, trial: TrialView) -> None:
        # Where one call is wrong, its pieces would only say the same again.
        if trial.verdict in BAD:
            return
        for truth in trial.truths:
            conv = trial.case.conv
            state = truth.draw.arrays.get("state", np.zeros(conv.shape("state")))
            for place in _places(trial):
                request = _piece(trial, truth.draw.having({"state": state}), place)
                state = final_state(request.conv, request.draw)
                if not self._passes(trial, request, place, truth, state):
                    return
        trial.note(self.name, CheckRecord(verdict="pass"))

    def _passes(
        self, trial: TrialView, request: Request, place: slice, whole: Truth, state: Array
    ) -> bool:
        reply = trial.ask(request)
        if not reply.ok:
            trial.note_refusal(self.name, reply)
            return False
        sums = {name: whole.sums[name][..., place] for name in whole.sums.keys() & {"output"}}
        truth = Truth(
            request.draw,
            {"output": whole.values["output"][..., place], "final_state": state},
            sums | {"final_state": np.abs(state)},
            whole.steps,
        )
        what = (
            "step" if request.operation.name == STEP.name else f"chunk of {request.conv.input[0]}"
        )
        for role, actual in zip(request.operation.results, reply.arrays, strict=True):
            comparison = trial.data.compare(role, role, truth, actual)
            if not comparison.passed:
                record = comparison.record()
                record.detail = f"in the {what} at {place.start}, {role}: {record.detail}"
                record.kind, record.diagnosis = _diagnosis(comparison, request.conv, what)
                trial.note(self.name, record, comparison)
                trial.culprits.setdefault(self.name, request)
                return False
        return True

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        if evidence:
            request = trial.culprits[self.name]
            return values_proof(request, request.operation.results.index(evidence.role), evidence)
        pieces = [one for one in trial.requests if one.conv.state and one.conv.final_state]
        return Proof(next(one for one in pieces[::-1] if not one.conv.wrt), "False", repr(""))


def _places(trial: TrialView) -> Iterator[slice]:
    """Chunks shorter than the state, as long and longer, with single steps between them."""
    conv, start = trial.case.conv, 0
    lengths = [conv.history + 1, 1, 1, max(conv.history - 1, 1), 1, max(conv.history, 1), 2]
    has_chunks = trial.takes("state") and trial.takes("final_state")
    lengths = list(itertools.islice(itertools.cycle(lengths if has_chunks else [1]), _PIECES))
    # The first piece leaves room for a second.
    lengths[0] = max(min(lengths[0], conv.input[0] // 2), 1)
    for length in lengths + [conv.input[0]] * has_chunks:
        if start < conv.input[0]:
            yield slice(start, start := min(start + length, conv.input[0]))


def _piece(trial: TrialView, draw: Draw, place: slice) -> Request:
    size = (place.stop - place.start,)
    conv = replace(trial.case.conv, input=size, output=size, state=True, final_state=True, wrt=())
    if conv.memory.get("state") == "broadcast":
        # Each sample's state becomes its own, and a step writes to it.
        conv = replace(conv, memory={**conv.memory, "state": "contiguous"})
    parts = {role: draw.arrays[role][..., place] for role in draw.arrays.keys() & _ALONG_THE_AXIS}
    operation = STEP if size == (1,) and trial.offers(STEP) else FORWARD
    return Request(operation, conv, draw.having(parts))


def _diagnosis(comparison: Comparison, conv: Conv, what: str) -> tuple[str, str]:
    piece = "a step" if what == "step" else "a chunk"
    if comparison.role == "output":
        return "piece", f"one call is right, but the output of {piece} is wrong"
    found = wrong_state(conv, comparison, piece)
    return found.kind, found.text


CHECKS = [Streaming()]
