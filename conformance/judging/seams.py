"""The mistakes that only a split convolution can make: in a halo, or in a sum over its parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import AFFORDABLE, Diagnosis, Hypotheses, Recompute, fits
from conformance.model import splits
from conformance.model.conv import Conv
from conformance.model.geometry import spans
from conformance.model.layouts import Layouts
from conformance.model.roles import base
from conformance.oracle.definition import Array


def at_a_seam(comparisons: Sequence[Comparison], recompute: Recompute) -> Diagnosis | None:
    first = comparisons[0]
    conv = first.case.conv
    if not conv.split or any(c.flaw or c.actual is None or c.not_finite.any() for c in comparisons):
        return None
    if first.case.multiplications < AFFORDABLE and any(np.any(c.actual) for c in comparisons):
        for diagnosis, predict in _mistakes(conv, first.role, recompute):
            if all(fits(comparison, predict(comparison)) for comparison in comparisons):
                return diagnosis
    wrong = np.logical_or.reduce([comparison.wrong for comparison in comparisons])
    return _beside_a_seam(conv, first.role, wrong)


def _mistakes(conv: Conv, role: str, recompute: Recompute) -> Hypotheses:
    for axis, parts in splits.mesh(conv):
        where = f"the {parts} parts of the split by {axis}"

        def biased(c: Comparison, parts: int = parts) -> Array:
            draw = c.truth.draw
            return (
                c.expected
                if draw.b is None
                else recompute(conv, draw.having({"bias": draw.b * parts}))
            )

        yield Diagnosis("bias-per-part", f"the bias is added once for each of {where}"), biased
        text = f"the whole sum is counted once for each of {where}"
        yield Diagnosis("sum-per-part", text), lambda c, parts=parts: c.expected * parts  # type: ignore[misc]
        if axis in splits.SPATIAL and base(role) == "output" and not conv.transposed:
            text = f"the ends wrap round: the outer seams of {where} get a halo in place of padding"
            yield Diagnosis("wrapped", text), lambda c, axis=axis: _wrapped(c, axis, recompute)  # type: ignore[misc]
        if splits.letter(conv, role, axis):
            continue
        for part, is_alone in ((n, alone) for alone in (True, False) for n in range(parts)):
            text = f"it has only part {part}" if is_alone else f"it lacks part {part}"

            def partial(
                c: Comparison, key: tuple[str, int, bool] = (axis, part, is_alone)
            ) -> Array:
                return _of_some_parts(c, *key, recompute)

            yield Diagnosis("unsummed", f"it is not summed over {where}: {text}"), partial


def _of_some_parts(
    c: Comparison, axis: str, part: int, is_alone: bool, recompute: Recompute
) -> Array:
    """The result with the terms of one part alone, or with all but those."""
    conv, draw = c.case.conv, c.truth.draw
    role = "input" if axis == "in_channels" else "cotangent"
    array, letters = draw.arrays[role], Layouts.canonical_for(conv).letters(role)
    at = letters.index(str(splits.letter(conv, role, axis)))
    size = splits.part_size(array.shape[at], dict(splits.mesh(conv))[axis])
    kept = (np.arange(array.shape[at]) // size == part) == is_alone
    masked = array * kept.reshape(-1, *[1] * (array.ndim - at - 1))
    return recompute(conv, draw.having({role: masked}))


def _wrapped(c: Comparison, axis: str, recompute: Recompute) -> Array:
    conv, draw, at = c.case.conv, c.truth.draw, splits.spatial_index(axis)
    if min(conv.padding[at]) < 0 or c.name != "output":
        return c.expected
    amounts, padding = [(0, 0)] * draw.x.ndim, list(conv.padding)
    amounts[at], padding[at] = padding[at], (0, 0)
    x = np.pad(draw.x, amounts, "wrap")
    return recompute(
        replace(conv, input=x.shape[2:], padding=tuple(padding)), draw.having({"input": x})
    )


def _beside_a_seam(conv: Conv, role: str, wrong: Array) -> Diagnosis | None:
    for axis, parts in splits.mesh(conv):
        if axis not in splits.SPATIAL or not splits.letter(conv, role, axis):
            continue
        at = wrong.ndim + splits.spatial_index(axis)
        size, reach = wrong.shape[at], spans(conv)[splits.spatial_index(axis)]
        if (base(role) == "input") == conv.transposed:
            reach = -(-reach // conv.stride[splits.spatial_index(axis)])
        step = splits.part_size(size, parts)
        # A seam lies between two positions.
        distances = np.abs(np.arange(size)[:, None] + 0.5 - np.arange(step, size, step))
        is_near = distances.min(axis=1, initial=np.inf) < max(reach - 1, 1)
        is_hit = wrong.any(axis=tuple(n for n in range(wrong.ndim) if n != at))
        if not (is_hit & ~is_near).any() and not is_hit.all():
            cause = (
                "a halo's gradient does not go back"
                if role == "input gradient"
                else "a halo is wrong"
            )
            text = f"wrong only beside the seams of the split by {axis}, as when {cause}"
            return Diagnosis("seam", text)
    return None
