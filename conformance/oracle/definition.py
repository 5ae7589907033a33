"""The definition of convolution that every verdict rests on.

With p an output position, t a kernel tap, and i ranging over the input channels of o's group:

    conv             y[n, o, p]             = b[o] + sum of w[o, i, t] * padded(x)[n, i, p*s + t*d]
    conv_transpose   y[n, o, p*s + t*d - before]  += w[i, o, t] * x[n, i, p],   then plus b[o]

Batch and channel counts are read from the arrays; the rest of the geometry comes from `conv`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from conformance.model.conv import Conv
from conformance.model.geometry import spans

Array = NDArray[Any]
Padding = Sequence[tuple[int, int]]
NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_BLOCK = 1 << 18
# Fewer columns than this make a matrix product slow.
_COLUMNS = 256


def forward(conv: Conv, x: Array, w: Array, b: Array | None = None) -> Array:
    if 0 in conv.output:
        channels = w.shape[1] * conv.groups if conv.transposed else len(w)
        y = np.zeros((len(x), channels, *conv.output), x.dtype)
    elif conv.transposed:
        y = pad(scatter(conv, x, w), [(-before, -after) for before, after in cropping(conv)])
    else:
        y = gather(conv, pad(x, conv.padding, conv.padding_mode), w)
    if b is not None:
        y += b.reshape(-1, *[1] * conv.rank)
    return y


def gather(conv: Conv, x: Array, w: Array) -> Array:
    """Each output is the dot product of a filter with the window of x under it."""
    under = windows(conv, x)
    filters = w.reshape(conv.groups, len(w) // conv.groups, -1)
    y = np.empty((len(x), len(w), *under.shape[-conv.rank :]), x.dtype)
    for block in blocks(conv, under.shape):
        y[block] = (filters @ columns(conv, under[block])).reshape(y[block].shape)
    return y


def scatter(conv: Conv, x: Array, w: Array) -> Array:
    """Each input adds its own multiple of the filter to the window of y under it."""
    sizes = [(n - 1) * s + k for n, s, k in zip(x.shape[2:], conv.stride, spans(conv), strict=True)]
    y = np.zeros((len(x), w.shape[1] * conv.groups, *sizes), x.dtype)
    under = windows(conv, y, writeable=True)
    filters = w.reshape(conv.groups, len(w) // conv.groups, -1).swapaxes(1, 2)
    for block in blocks(conv, under.shape):
        target = under[block]
        products = (filters @ columns(conv, x[block])).reshape(target.shape)
        for tap in np.ndindex(*conv.kernel):
            target[:, :, *tap] += products[:, :, *tap]
    return y


def windows(conv: Conv, x: Array, writeable: bool = False) -> Array:
    """The view `[n, c, *t, *p]` of `x[n, c, p*stride + t*dilation]`."""
    axes = tuple(range(2, x.ndim))
    view = sliding_window_view(x, spans(conv), axes, writeable=writeable)
    view = view[:, :, *(slice(None, None, step) for step in conv.stride + conv.dilation)]
    return view.transpose(0, 1, *(axis + conv.rank for axis in axes), *axes)


def columns(conv: Conv, x: Array) -> Array:
    """One matrix per sample and group, with a column for each position."""
    return x.reshape(len(x), conv.groups, -1, math.prod(x.shape[-conv.rank :]))


def pad(x: Array, padding: Padding, mode: str = "zeros") -> Array:
    """Pad the spatial axes. A negative amount crops."""
    if mode != "zeros":
        padded: Array = np.pad(x, [(0, 0), (0, 0), *padding], NUMPY_MODES[mode])
        return padded
    if not any(before or after for before, after in padding):
        return x
    sizes, source, target = [], [slice(None)] * 2, [slice(None)] * 2
    for size, (before, after) in zip(x.shape[2:], padding, strict=True):
        sizes.append(size + before + after)
        kept = max(size + min(before, 0) + min(after, 0), 0)
        source.append(slice(max(-before, 0), max(-before, 0) + kept))
        target.append(slice(max(before, 0), max(before, 0) + kept))
    padded = np.zeros((*x.shape[:2], *sizes), x.dtype)
    padded[tuple(target)] = x[tuple(source)]
    return padded


def cropping(conv: Conv) -> Padding:
    """What a transposed convolution cuts from each end of its output."""
    return [(a, b - extra) for (a, b), extra in zip(conv.padding, conv.output_padding, strict=True)]


def blocks(conv: Conv, shape: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    """Split windows by sample and by row, which only keeps their copies small."""
    rows = shape[-conv.rank]
    sample = math.prod(shape[1:])
    samples = max(_BLOCK // sample, 1)
    row_step = max(_BLOCK * rows // sample, -(-_COLUMNS * rows // math.prod(shape[-conv.rank :])))
    rest = [slice(None)] * (conv.rank - 1)
    for n in range(0, shape[0], samples):
        for row in range(0, rows, row_step):
            yield slice(n, n + samples), ..., slice(row, row + row_step), *rest
