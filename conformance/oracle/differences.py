"""Gradients of `sum(output * cotangent)` as central differences of the definition.

The output is linear in each operand, so a step of 1 has no truncation error. The operand that is
differentiated stands at zero, and so does the bias, which leaves nothing to cancel.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from conformance.model.conv import Conv
from conformance.oracle.definition import Array, forward

_CHUNK = 1 << 22
_CACHED = 1 << 18


def _central(function: Callable[[Array], Array], steps: Array) -> Array:
    difference: Array = (function(steps) - function(-steps)) / 2
    return difference


def _unit_steps(count: int, size_of_each: int) -> Iterator[Array]:
    """The rows of an identity matrix, a few at a time."""
    rows = max(_CHUNK // max(size_of_each, count), 1)
    for first in range(0, count, rows):
        yield np.eye(min(rows, count - first), count, first)


def grad_input(conv: Conv, w: Array, dy: Array) -> Array:
    """Step each element of a sample; the steps are stacked as a batch."""
    sample, outputs = (conv.in_channels, *conv.input), math.prod(dy.shape[1:])
    parts = []
    for steps in _unit_steps(math.prod(sample), outputs):
        change = _central(lambda x: forward(conv, x, w), steps.reshape(-1, *sample))
        parts.append(dy.reshape(len(dy), outputs) @ change.reshape(len(steps), outputs).T)
    return np.concatenate(parts, axis=1).reshape(len(dy), *sample)


def grad_kernel(conv: Conv, x: Array, dy: Array) -> Array:
    """Step each element of a filter; the steps are stacked as output channels."""
    groups, positions = conv.groups, math.prod(conv.output)
    one_filter = (conv.in_channels // groups, *conv.kernel)

    def as_kernel(filters: Array) -> Array:
        filters = filters.reshape(groups, -1, *one_filter)
        filters = filters.swapaxes(1, 2) if conv.transposed else filters
        return filters.reshape(-1, *filters.shape[2:])

    cotangent = dy.reshape(len(dy), groups, conv.out_channels // groups, positions)
    parts = []
    for steps in _unit_steps(math.prod(one_filter), len(x) * groups * positions):
        change = _central(lambda w: forward(conv, x, w), as_kernel(np.tile(steps, (groups, 1))))
        change = change.reshape(len(x), groups, len(steps), positions)
        parts.append((cotangent @ change.swapaxes(2, 3)).sum(axis=0))
    return as_kernel(np.concatenate(parts, axis=2))


def grad_bias(conv: Conv, dy: Array) -> Array:
    """Step every bias at once: each moves its own output channel alone."""
    x = np.zeros((1, conv.in_channels, *conv.input))
    w = np.zeros(conv.shape("kernel"))
    change = _central(lambda b: forward(conv, x, w, b), np.ones(conv.out_channels))
    db: Array = (change * dy).sum(axis=(0, *range(2, dy.ndim)))
    return db


def from_zero(conv: Conv, moved: list[Array], dy: Array) -> float:
    """The loss at (x, w, b). It is zero where x and b are, and where w and b are. So this is the
    exact difference for a step from zero in x, or in w and b."""
    x, w, b = moved
    # The loss is a sum over samples, and a few at a time stay in the processor's cache.
    step = max(_CACHED // math.prod(x.shape[1:]), 1)
    parts = (slice(n, n + step) for n in range(0, len(x), step))
    bias = b if b.any() else None
    return sum(float(np.vdot(forward(conv, x[part], w, bias), dy[part])) for part in parts)


def cost(conv: Conv) -> int:
    """Roughly how many array elements the per-element differences touch."""
    taps, inputs = math.prod(conv.kernel), math.prod(conv.bare.input)
    if conv.state or conv.final_state or conv.sequences:
        # Each sequence is convolved behind a state.
        inputs += conv.history * len(conv.sequences or [0])
    windows = taps * (inputs if conv.transposed else math.prod(conv.output))
    channels = max(conv.in_channels, conv.out_channels)
    steps = conv.in_channels**2 * (inputs**2 + taps**2)
    return steps + conv.in_channels * windows * (inputs * channels + conv.batch * taps)
