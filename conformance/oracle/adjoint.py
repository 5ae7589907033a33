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

_DIRECTIONS = 2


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
    wrong gradient survives one direction with a probability of at most 1/m.
    """
    x, w, _ = point
    terms = (x.size if conv.transposed else dy.size) * math.prod(w.shape[1:]) + dy.size
    reach = min(math.isqrt(2**53 // (8 * max(terms, 1))) - 3, 2**15 - 1)
    for _ in range(_DIRECTIONS):
        direction, claimed = [], 0.0
        for operand, gradient in zip(point, proposed, strict=True):
            step = np.zeros(operand.shape)
            if gradient is not None:
                step[...] = rng.integers(-reach, reach + 1, operand.shape, np.int16)
                claimed += float(np.vdot(gradient, step))
            direction.append(step)
        measured = differences.along(conv, point, direction, dy)
        if claimed != measured:
            raise Unconfirmed(
                f"the oracle's adjoint gives {claimed} where exact differences give {measured}. "
                "The backend is not at fault; rerun with --oracle full and report this case"
            )
