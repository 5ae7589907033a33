"""Refuses a case that is too large, before anything of its size is made."""

import math
from dataclasses import replace

from conformance.model.conv import Conv
from conformance.model.geometry import span
from conformance.spec import limits
from conformance.spec.problems import Problem


class TooLarge(Problem):
    """The case is over a limit."""


def check_limits(
    conv: Conv, kernel_shape: tuple[int, ...], bias_size: int | None, separable: bool
) -> None:
    # A separate padding may make the input larger or smaller.
    conv = replace(conv.bare, input=tuple(map(max, conv.input, conv.padded_input)))
    inputs, outputs = _extents(conv)
    batch, weights = max(conv.batch, 1), math.prod(max(size, 1) for size in kernel_shape)
    sizes = [
        batch * conv.in_channels * math.prod(inputs),
        batch * conv.out_channels * math.prod(outputs),
        weights,
    ]
    narrow = conv.input if conv.transposed else conv.output
    multiplications = batch * math.prod(narrow) * weights
    if separable:
        largest = max(weights, *(math.prod(conv.shape(role)) for role in ("input", "output")))
        longest = max(batch, conv.in_channels, conv.out_channels, *inputs, *outputs)
        work = max(n * k for n, k in zip(narrow, conv.kernel, strict=True))
        advice = "Cross the edge with a smaller batch, fewer channels or a 16-bit dtype"
        amounts = [
            ("elements in one array", largest, limits.SEPARABLE_ELEMENTS),
            ("elements along one axis", longest, limits.SEPARABLE_AXIS),
            ("multiplications along one axis", work, limits.SEPARABLE_AXIS_WORK),
            ("multiplications", multiplications, limits.SEPARABLE_MULTIPLICATIONS),
        ]
    else:
        advice = f"With data: separable, one array may have {limits.SEPARABLE_ELEMENTS:,} elements"
        amounts = [
            ("elements", sum(sizes) + (bias_size or 0), limits.ELEMENTS),
            ("multiplications", multiplications, limits.MULTIPLICATIONS),
        ]
    for what, amount, limit in amounts:
        if amount > limit:
            way = "Spread them over several axes" if "axis" in what else advice
            raise TooLarge(f"the case has {amount:,} {what}, over the limit of {limit:,}. {way}")
    if (taps := math.prod(conv.kernel)) > limits.TAPS:
        raise TooLarge(f"the case has {taps:,} kernel taps, over the limit of {limits.TAPS:,}")


def _extents(conv: Conv) -> tuple[list[int], list[int]]:
    """The input's and the output's sizes in the oracle: padded, and before they are cropped."""
    grown = [max(before, 0) + max(after, 0) for before, after in conv.padding]
    inputs, outputs = list(conv.input), [max(size, 1) for size in conv.output]
    padded = outputs if conv.transposed else inputs
    padded[:] = map(sum, zip(padded, grown, strict=True))
    if conv.transposed:
        axes = zip(conv.input, conv.stride, conv.kernel, conv.dilation, strict=True)
        whole = [(n - 1) * s + span(max(k, 1), max(d, 1)) for n, s, k, d in axes]
        outputs = list(map(max, outputs, whole))
    return inputs, outputs
