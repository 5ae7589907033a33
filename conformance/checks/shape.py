"""`shape`: the output's shape, and what the framework's static inference says of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from conformance.checks.base import Check, Proof, Request, TrialView
from conformance.checks.output import OUTPUT
from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import FATAL
from conformance.model.layouts import Layouts
from conformance.model.operations import FORWARD, OPERATIONS
from conformance.model.replies import Reply

_STATIC = OPERATIONS["output_shape"]
_ONE_REFUSES = "one-refuses"


class Shape(Check):
    """The trial itself fails it where the output has the wrong shape, as nothing else can run."""

    name = "shape"
    operation = _STATIC
    position = 0
    default = True
    allows_custom_rule = allows_neighbours = True
    needs = (FORWARD,)
    compares_values = False

    def applies(self, wrt: Collection[str]) -> bool:
        return True

    def run(self, trial: TrialView) -> None:
        # Once only, or it would take the blame for damage done by the round before.
        if trial.judged(self.name):
            return
        trial.note(self.name, CheckRecord(verdict="pass"))
        output = trial.ask_on_every_draw(FORWARD)[0].arrays[0]
        if output is None or not trial.offers(_STATIC) or trial.case.conv.neighbours:
            return
        reply = trial.ask(Request(_STATIC, trial.case.conv, trial.truths[0].draw))
        if trial.allows(reply) and trial.validates_shapes:
            made, cause = _written(trial, output.shape), reply.text.partition("\n")[0]
            text = f"it runs and gives the shape {made}, but static inference refuses it: {cause}"
            trial.note(self.name, CheckRecord(verdict="fail", kind=_ONE_REFUSES, detail=text))
        elif reply.status not in ("ok", "unsupported") and not trial.allows(reply):
            trial.note_refusal(self.name, replace(reply, text=f"static inference: {reply.text}"))
        elif reply.shape is not None and not _agrees(reply.shape, output.shape):
            said, made = _written(trial, reply.shape), _written(trial, output.shape)
            text = f"static inference says {said}, but the output has the shape {made}"
            trial.note(self.name, CheckRecord(verdict="fail", kind="static", detail=text))

    def after_refusal(self, trial: TrialView, refusal: Reply) -> None:
        """Static inference that validates must not give a shape for what execution refuses."""
        if not (trial.validates_shapes and trial.offers(_STATIC)) or trial.case.conv.neighbours:
            return
        reply = trial.ask(Request(_STATIC, trial.case.conv, trial.truths[0].draw))
        if reply.shape is not None:
            said, cause = _written(trial, reply.shape), refusal.text.partition("\n")[0]
            text = f"static inference says {said}, but execution refuses it: {cause}"
            trial.note(self.name, CheckRecord(verdict="fail", kind=_ONE_REFUSES, detail=text))
        elif reply.status in FATAL:
            trial.note_refusal(self.name, replace(reply, text=f"static inference: {reply.text}"))

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        request = Request(FORWARD, trial.case.conv, trial.truths[0].draw)
        if record.kind == _ONE_REFUSES:
            words = '"static inference raises:", raises(static), "execution:", raises(compute)'
            fault = "raises(static) != raises(compute)"
            return Proof(request, fault, words, uses=("static", "raises"))
        if record.kind == "static":
            words = '"static inference says", static(), "but the output has the shape", got.shape'
            return Proof(request, "static() != got.shape", words, uses=("static",))
        if trial.case.empty:
            return OUTPUT.proof(trial, record, evidence)
        layouts = trial.layouts or Layouts.canonical_for(trial.case.conv)
        shape = layouts.shape("output", trial.case.shape("output"))
        words = f'"the output has the shape", got.shape, "instead of", {shape}'
        return Proof(request, f"got.shape != {shape}", words)


def _agrees(static: Sequence[int], real: Sequence[int]) -> bool:
    """Static inference gives -1 for a size that it does not know."""
    if len(static) != len(real):
        return False
    return all(said in (made, -1) for said, made in zip(static, real, strict=True))


def _written(trial: TrialView, shape: Sequence[int]) -> list[int]:
    conv = trial.case.conv
    return list(Layouts.of(conv).shape("output", shape) if len(shape) == conv.rank + 2 else shape)


SHAPE = Shape()
CHECKS = [SHAPE]
