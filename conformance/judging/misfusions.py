"""Names the usual mistakes of fused and stateful kernels, where one fits every element."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import AFFORDABLE, Diagnosis, accumulator, fits
from conformance.model.activations import ACTIVATIONS, Bound, activation, written
from conformance.model.conv import NORM_EPSILON, Conv
from conformance.model.roles import base
from conformance.oracle import adjoint, neighbours
from conformance.oracle.definition import Array, pad
from conformance.oracle.draws import Draw

# Each gives what a kernel with that mistake would return on a draw.
Mistakes = Iterator[tuple[str, str, Callable[[Draw], Array]]]


def misfusion(comparisons: Sequence[Comparison]) -> Diagnosis | None:
    """`comparisons` hold one result on every draw."""
    failed = next(comparison for comparison in comparisons if not comparison.passed)
    conv = failed.case.conv
    finite = all(not c.flaw and np.isfinite(_actual(c)).all() for c in comparisons)
    if not finite or conv.multiplications > AFFORDABLE:
        return None
    # Where zeros would fit too, a fit says nothing.
    if all(fits(c, np.zeros_like(c.expected)) for c in comparisons):
        return None
    if failed.role == "final_state":
        return wrong_state(conv, failed, "a call")
    if not conv.neighbours and failed.name != "output":
        return None
    # A sum that has stalled is one number, which some other activation may give by chance.
    if accumulator([comparison for comparison in comparisons if not comparison.passed]):
        return None
    found = []
    for kind, text, predict in _Suspect(conv, failed).mistakes():
        if all(fits(c, predict(c.truth.draw)) for c in [failed, *comparisons]):
            errors = (np.abs(predict(c.truth.draw) - _actual(c)).sum() for c in comparisons)
            found.append((sum(errors), Diagnosis(kind, text)))
    # In 16 bits several activations may fit.
    return min(found, key=lambda pair: pair[0])[1] if found else None


def wrong_state(conv: Conv, comparison: Comparison, piece: str) -> Diagnosis:
    short = piece != "a step" and min(conv.sequences or conv.input) < conv.history
    text = f"the state is wrong after {piece}" + " that is shorter than the state" * short
    if comparison.flaw:
        return Diagnosis("state", text)
    draw = comparison.truth.draw
    old = draw.arrays.get("state", np.zeros_like(comparison.expected))
    guesses = {
        "it is as it was before": old,
        "it is reversed": comparison.expected[..., ::-1],
        "the old state is lost": neighbours.final_state(conv, draw.having({"state": 0 * old})),
    }
    if conv.input == (1,) and conv.history:
        guesses["it is not shifted"] = np.concatenate([old[..., :-1], draw.x], -1)
        guesses["it is shifted the wrong way"] = np.concatenate([draw.x, old[..., :-1]], -1)
        guesses["it is rolled the wrong way"] = np.concatenate(
            [np.roll(old, 1, -1)[..., :-1], draw.x], -1
        )
    ways = [way for way, guess in guesses.items() if fits(comparison, guess)]
    return Diagnosis("state", ": ".join([text, *ways[:1]]))


def _actual(comparison: Comparison) -> Array:
    assert comparison.actual is not None
    return comparison.actual


def _words(name: str | None, parameters: Sequence[float]) -> str:
    return str(written(name, parameters)).replace("'", "")


def _is_same(one: Bound, other: Bound) -> bool:
    """One function may have two names, as `relu6` and a clamp to [0, 6] do."""
    z = np.array([0, *one.kinks, *other.kinks])[:, None] + np.linspace(-8, 8, 65)
    return np.array_equal(one(z), other(z))


class _Suspect:
    """The mistakes that could show in one result."""

    def __init__(self, conv: Conv, failed: Comparison) -> None:
        self._conv, self._failed = conv, failed
        self._operand = None if failed.role == "output" else base(failed.role)

    def mistakes(self) -> Mistakes:
        conv = self._conv
        yield from self._of_the_activation()
        if conv.activation and self._operand:
            yield from self._of_the_derivative()
        if conv.residual:
            other = "after" if conv.residual == "before" else "before"
            text = f"the residual is added {other} the activation, not {conv.residual} it"
            if conv.activation:
                yield "residual-side", text, self._with(residual=other)
            yield "no-residual", "the residual is not added", self._without("residual")
        if conv.batch_norm:
            yield from self._of_the_norm()
        if conv.separate_padding and not conv.transposed and self._operand != "input":
            yield from self._of_the_padding()
        yield from self._of_the_state()

    def _result(self, conv: Conv, draw: Draw) -> Array:
        if self._operand:
            return neighbours.gradient_of(adjoint, conv, self._operand, draw)
        return neighbours.output(conv, draw)

    def _with(self, **changes: Any) -> Callable[[Draw], Array]:
        return lambda draw: self._result(replace(self._conv, **changes), draw)

    def _on(self, role: str, change: Callable[[Array], Array]) -> Callable[[Draw], Array]:
        return lambda d: self._result(self._conv, d.having({role: change(d.arrays[role])}))

    def _without(self, role: str) -> Callable[[Draw], Array]:
        return self._on(role, np.zeros_like)

    def _of_the_activation(self) -> Mistakes:
        conv = self._conv
        own = _words(conv.activation, conv.activation_parameters)
        if conv.activation:
            missing = self._with(activation=None, activation_parameters=())
            text = "the gradient skips the activation" if self._operand else f"{own} is not applied"
            yield "no-activation", text, missing
        for name, parameters in self._other_activations():
            other = _words(name, parameters)
            text = f"the activation is {other}, not {own}"
            if not conv.activation:
                text = (
                    f"the output fits an activation; if that is meant, declare activation: {other}"
                )
            if not _is_same(activation(name, parameters), neighbours.activation_of(conv)):
                changes = {"activation": name, "activation_parameters": parameters}
                yield "other-activation", text, self._with(**changes)
        if conv.activation and "bias" in self._failed.truth.draw.arrays:

            def late(draw: Draw) -> Array:
                assert draw.b is not None
                added = 0 if self._operand else draw.b.reshape(-1, *[1] * conv.rank)
                return self._without("bias")(draw) + added

            text = "the bias is added after the activation"
            if self._operand:
                text = "the activation's derivative is taken without the bias"
            yield "late-bias", text, late

    def _other_activations(self) -> Iterator[tuple[str, tuple[float, ...]]]:
        """Those with parameters get the ones that the result suggests."""
        conv, draw, actual = self._conv, self._failed.truth.draw, _actual(self._failed)
        yield from ((n, row.parameters) for n, row in ACTIVATIONS.items() if n != "clamp")
        # The result is linear in the slope.
        flat, whole = (
            self._with(activation="leaky_relu", activation_parameters=(s,))(draw) for s in (0, 1)
        )
        if (energy := np.vdot(whole - flat, whole - flat)) and np.count_nonzero(whole - flat) > 2:
            slope = float(f"{np.vdot(whole - flat, actual - flat) / energy:.3g}")
            if 0 < slope < 1:
                yield "leaky_relu", (slope,)
        low, high = actual.min(), actual.max()
        clipped = min(np.sum(actual == low), np.sum(actual == high)) > 2 and low < high
        if clipped and not (self._operand or conv.residual):
            yield "clamp", (float(f"{low:.6g}"), float(f"{high:.6g}"))

    def _of_the_derivative(self) -> Mistakes:
        conv, operand = self._conv, self._operand or ""
        function: Bound = activation(conv.activation, conv.activation_parameters)
        tensors: dict[str, Callable[[Draw], Array]] = {
            "the cotangent": lambda draw: draw.dy,
            "the output": lambda draw: neighbours.output(conv, draw),
        }
        if conv.shape("input") == conv.shape("output"):
            tensors["the input"] = lambda draw: draw.x
        for name, tensor in tensors.items():

            def masked(draw: Draw, tensor: Callable[[Draw], Array] = tensor) -> Array:
                dz = draw.dy * function.derivative(tensor(draw))
                return neighbours.linear_gradient(adjoint, conv, operand, draw, dz)

            text = f"the backward pass masks with the wrong tensor: {name}, not what was activated"
            yield "wrong-mask", text, masked

    def _of_the_norm(self) -> Mistakes:
        conv = self._conv
        yield "no-norm", "the batch norm is not applied", self._with(batch_norm=False)
        no_epsilon = self._on("norm", lambda norm: norm - [[0], [0], [0], [NORM_EPSILON]])
        yield "norm-epsilon", "the batch norm leaves out its epsilon", no_epsilon

        def misfolded(draw: Draw) -> Array:
            # The scale goes into the kernel's input channels, and the shift stays right.
            scale = neighbours.norm_scale(conv, draw).ravel()
            axis = 0 if conv.transposed else 1
            along = np.resize(scale, draw.w.shape[axis]).reshape(-1, *[1] * (conv.rank + 1 - axis))
            _, bias, mean, _ = draw.arrays["norm"]
            shift = ((0 if draw.b is None else draw.b) - mean) * scale + bias
            folded = draw.having({"kernel": draw.w * along, "bias": shift})
            return self._with(batch_norm=False)(folded)

        if not self._operand:
            yield (
                "norm-axis",
                "the batch norm is folded along the kernel's input channels",
                misfolded,
            )

    def _of_the_padding(self) -> Mistakes:
        conv = self._conv
        amounts = conv.separate_padding or ()
        starts = {
            "merged with the wrong sign": [-before for before, _ in amounts],
            "merged as if it were not negative": [abs(before) for before, _ in amounts],
            "ignored": [0] * conv.rank,
            "merged with its ends swapped": [after for _, after in amounts],
        }
        for way, befores in starts.items():
            # A kernel that keeps the output's size takes the rest of the padding at the end.
            other = [(b, sum(pair) - b) for b, pair in zip(befores, amounts, strict=True)]

            def merged(draw: Draw, other: list[tuple[int, int]] = other) -> Array:
                totals = [
                    (a + c, b + d) for (a, b), (c, d) in zip(other, conv.padding, strict=True)
                ]
                bare = replace(conv, separate_padding=None, padding=((0, 0),) * conv.rank)
                x = pad(draw.x, totals)
                return self._result(replace(bare, input=x.shape[2:]), draw.having({"input": x}))

            yield "padding-merge", f"the separate padding is {way}", merged

    def _of_the_state(self) -> Mistakes:
        conv = self._conv
        if conv.sequences and self._operand != "state":
            way = "backward" if self._operand else "forward"

            def leaking(draw: Draw) -> Array:
                first = {r: draw.arrays[r][: conv.batch] for r in draw.arrays.keys() & {"state"}}
                whole = replace(conv, sequences=None, final_state=False)
                if not self._operand:
                    return neighbours.output(whole, draw.having(first))
                z = neighbours.argument(conv, draw)
                dz = draw.dy * neighbours.activation_of(conv).derivative(z)
                operand = self._operand
                return neighbours.linear_gradient(adjoint, whole, operand, draw.having(first), dz)

            yield "leak", f"the {way} pass leaks across the boundaries between sequences", leaking
        if conv.state and self._operand not in ("state", "input"):
            yield "no-state", "the state is taken for zeros", self._without("state")
            reverse = self._on("state", lambda state: state[..., ::-1])
            yield "reversed-state", "the state is read in reverse", reverse
        if self._operand == "state":
            text = "the state's gradient is reversed along its axis"
            yield "reversed-state", text, lambda draw: self._result(conv, draw)[..., ::-1]
        if conv.final_state and self._operand in ("state", "input"):
            text = "the final state's cotangent is dropped"
            yield "final-cotangent", text, self._without("final_cotangent")
