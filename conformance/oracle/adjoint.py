"""Fast gradients. They are only a proposal until exact differences have confirmed them."""

import math
from collections.abc import Sequence

import numpy as np

from conformance.errors import Unconfirmed
from conformance.model.conv import Conv
from conformance.oracle import differences
from conformance.oracle.definition import (
    NUMPY_MODES,
    Array,
    blocks,
    columns,
    cropping,
    gather,
    pad,
    scatter,
    windows,
)


def grad_input(conv: Conv, w: Array, dy: Array) -> Array:
    if not dy.size:
        return np.zeros((len(dy), conv.in_channels, *conv.input), dy.dtype)
    if conv.transposed:
        return gather(conv, pad(dy, cropping(conv)), w)
    dx = scatter(conv, dy, w)
    axes = list(zip(conv.input, conv.padding, dx.shape[2:], strict=True))
    if conv.padding_mode == "zeros":
        return pad(dx, [(-before, size + before - reached) for size, (before, _), reached in axes])
    for axis, (size, amounts, reached) in enumerate(axes, start=2):
        copied_from = np.pad(np.arange(size), amounts, NUMPY_MODES[conv.padding_mode])[:reached]
        folded = np.zeros((*dx.shape[:axis], size, *dx.shape[axis + 1 :]), dx.dtype)
        np.add.at(folded.swapaxes(0, axis), copied_from, dx.swapaxes(0, axis))
        dx = folded
    return dx


def grad_kernel(conv: Conv, x: Array, dy: Array) -> Array:
    rows, other = (x, dy) if conv.transposed else (dy, x)
    # Integers are too narrow for these sums.
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype(np.float64)
    dw = np.zeros((rows.shape[1], other.shape[1] // conv.groups, *conv.kernel), dtype)
    if dy.size:
        padding = cropping(conv) if conv.transposed else conv.padding
        under = windows(conv, pad(other, padding, conv.padding_mode))
        for block in blocks(conv, under.shape):
            left, right = _joined(columns(conv, rows[block])), _joined(columns(conv, under[block]))
            dw += np.matmul(left, right.swapaxes(1, 2), dtype=dtype).reshape(dw.shape)
    return dw


def _joined(matrices: Array) -> Array:
    """Every sample's columns side by side."""
    return matrices.transpose(1, 2, 0, 3).reshape(*matrices.shape[1:3], -1)


def grad_bias(conv: Conv, dy: Array) -> Array:
    db: Array = dy.sum(axis=(0, *range(2, 2 + conv.rank)))
    return db


def confirm(
    conv: Conv,
    point: list[Array],
    dy: Array,
    proposed: Sequence[Array | None],
    rng: np.random.Generator,
) -> None:
    """Hold proposed (dx, dw, db) against exact differences. The data must be integers within ±3.

    Directions are as long as keeps every sum below 2^53. With elements drawn from m integers, a
    wrong gradient survives with a probability of at most 1/m.
    """
    x, w, b = point
    terms = (x.size if conv.transposed else dy.size) * math.prod(w.shape[1:]) + dy.size
    reach = min(2**53 // (9 * max(terms, 1)), 2**30)

    def step(operand: Array, gradient: Array | None) -> Array:
        if gradient is None:
            return np.zeros(operand.shape)
        return rng.integers(-reach, reach + 1, operand.shape, np.int32).astype(np.float64)

    steps = [step(operand, gradient) for operand, gradient in zip(point, proposed, strict=True)]
    claims = [
        0.0 if g is None else float(np.vdot(g, v)) for g, v in zip(proposed, steps, strict=True)
    ]
    for claimed, moved in (claims[0], [steps[0], w, 0 * b]), (sum(claims[1:]), [x, *steps[1:]]):
        measured = differences.from_zero(conv, moved, dy)
        if claimed != measured:
            raise Unconfirmed(
                f"the oracle's adjoint gives {claimed} where exact differences give {measured}. "
                "The backend is not at fault; rerun with --oracle full and report this case"
            )
