"""`non_finite`: a NaN reaches every result that depends on it, and no other sample or sequence.

Inside its own sample it may spread further, as Winograd's algorithm and zero insertion make it do.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from conformance.checks import gradients
from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.checks.output import OUTPUT
from conformance.checks.values import ValueCheck, values_proof
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD
from conformance.model.conv import Conv
from conformance.model.operations import BACKWARD, CUSTOM_RULE, FORWARD, Operation
from conformance.model.replies import UNJUDGED
from conformance.model.roles import base
from conformance.oracle import adjoint
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw, generator
from conformance.oracle.magnitudes import FACTORS, SCALED
from conformance.oracle.neighbours import activation_of

Index = tuple[int, ...]


class NonFinite(Check):
    name = "non_finite"
    operation = BACKWARD
    position = 10
    label = "NaN"
    needs = ()
    allows_custom_rule = allows_neighbours = True

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def run(self, trial: TrialView) -> None:
        # Where the plain results are wrong, these would only say the same again.
        if trial.verdict in BAD:
            return
        draw = trial.truths[0].draw
        for operation, role in _calls(trial):
            for index in _places(trial, role):
                marked = _marked(trial, draw.arrays[role], role, index)
                spoiled = draw.having({role: np.where(marked, np.nan, draw.arrays[role])})
                reply = trial.ask(Request(operation, trial.case.conv, spoiled))
                if not reply.ok:
                    trial.note_refusal(self.name, reply)
                    return
                for check in _checks(trial, operation):
                    actual = reply.arrays[check.results(trial.case.conv)[0].place]
                    comparison = _compare(trial, check, spoiled, role, actual)
                    trial.note(self.name, _record(comparison, role, index), comparison)
        if not trial.judged(self.name):
            text = "there is no element in which to put a NaN"
            trial.note(self.name, CheckRecord(verdict="unsupported", kind=UNJUDGED, detail=text))

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        conv = trial.case.conv
        if evidence is None:
            draw = trial.truths[0].draw
            spoiled = draw.having({"input": draw.x * np.nan})
            return Proof(Request(_calls(trial)[-1][0], conv, spoiled), "False", repr(""))
        check = next(c for c in (OUTPUT, *gradients.CHECKS) if c.name == evidence.name)
        request = Request(check.operation, conv, evidence.truth.draw)
        return values_proof(request, check.results(conv)[0].place, evidence)


def _calls(trial: TrialView) -> list[tuple[Operation, str]]:
    """A custom rule may do with a NaN what it likes."""
    calls = [(FORWARD, "input")]
    if trial.case.conv.wrt and not trial.offers(CUSTOM_RULE):
        calls += [(BACKWARD, "input"), (BACKWARD, "cotangent")]
    return [call for call in calls if trial.offers(call[0])]


def _checks(trial: TrialView, operation: Operation) -> list[ValueCheck]:
    if operation == FORWARD:
        return [OUTPUT]
    return [check for check in gradients.CHECKS if check.applies(trial.case.conv.wrt)]


def _places(trial: TrialView, role: str) -> Iterator[Index]:
    """The two elements that lie beside another sample, and one anywhere."""
    shape = trial.case.shape(role)
    if all(shape):
        yield (0, *(size - 1 for size in shape[1:]))
        yield (shape[0] - 1, *(0 for _ in shape[1:]))
        for length in (trial.case.conv.sequences or ())[:-1][:1]:
            yield from ((0, 0, length - 1), (0, 0, length))
        yield tuple(generator(trial.case, "nan", role).integers(shape).tolist())


def _marked(trial: TrialView, array: Array, role: str, index: Index) -> Array:
    marked = np.zeros(array.shape, bool)
    marked[index] = True
    if trial.case.conv.memory.get(role) == "broadcast":
        marked[:] = marked[index[0]]
    return marked


def _compare(
    trial: TrialView, check: ValueCheck, spoiled: Draw, role: str, actual: Array | None
) -> Comparison:
    conv, truth = trial.case.conv, trial.truths[0]
    plain = check.compare(trial, check.results(conv)[0], truth, actual)
    plain = replace(plain, truth=replace(truth, draw=spoiled))
    if plain.flaw or actual is None:
        return plain
    marked = np.isnan(spoiled.arrays[role])
    due = np.zeros(actual.shape, bool)
    # At a kink, a kernel chooses a branch, and may drop a NaN with the other.
    if role in FACTORS[base(plain.role)] and not activation_of(conv).kinks:
        linear = replace(conv, activation=None, activation_parameters=(), batch_norm=False)
        bare = {name: np.abs(array) * (name in SCALED) for name, array in truth.draw.arrays.items()}
        probe = replace(truth.draw, arrays={**bare, role: marked.astype(np.float64)})
        due = check.truth(linear, probe, adjoint)[check.name] > 0
    own = np.ones(actual.shape, bool)
    if base(plain.role) not in ("kernel", "bias"):
        own &= _own_part(conv, marked, base(plain.role))
    expected = plain.expected
    if role == "input" and activation_of(conv).kinks:
        # A NaN has no branch, so whatever stands in its place is as good as anything else.
        expected = np.where(own, actual, expected)
    return replace(plain, expected=np.where(due | (own & np.isnan(actual)), np.nan, expected))


def _own_part(conv: Conv, marked: Array, role: str) -> Array:
    """Which elements of a result lie in the samples and sequences that hold the NaN."""
    ends = np.cumsum(conv.sequences or [])[:-1].astype(int)
    parts = np.split(marked, ends, axis=-1)
    hit = np.array([part.reshape(len(part), -1).any(axis=1) for part in parts])
    if conv.sequences and role != "state":
        return np.repeat(hit.T, conv.sequences, axis=1)[:, None]
    return hit.reshape(-1, *[1] * (conv.rank + 1))


def _record(comparison: Comparison, role: str, index: Index) -> CheckRecord:
    record = comparison.record()
    if record.verdict == "pass" or comparison.flaw or comparison.actual is None:
        return record
    at = ",".join(map(str, comparison.layouts.shape(role, index)))
    record.detail = f"with a NaN in the {role} at [{at}], {comparison.name}: {record.detail}"
    if np.isnan(comparison.expected[comparison.wrong]).any():
        record.kind, record.diagnosis = "nan-lost", "the NaN misses a result that depends on it"
    elif np.isnan(comparison.actual[comparison.wrong]).any():
        other = "sequence" if comparison.case.conv.sequences else "sample"
        record.kind, record.diagnosis = "nan-spread", f"the NaN reaches another {other}"
    return record


CHECKS = [NonFinite()]
