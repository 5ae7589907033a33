"""The pieces from which mutants.py builds its faulty adapters."""

import itertools
from dataclasses import replace

import numpy as np
from reference import Reference, cast

MUTANTS = {}
calls = itertools.count()


def mutant(name, piece, where, mistake):
    """`mistake` gets the right function and its arguments, on the cases that `where` picks."""

    def faulty(self, conv, *arrays):
        right = getattr(super(adapter, self), piece)
        return mistake(right, conv, *arrays) if where(conv) else right(conv, *arrays)

    adapter = type(name, (Reference,), {piece: faulty, "where": staticmethod(where)})
    MUTANTS[name] = adapter


def geometry(**changes):
    """Computes with other arguments, each a function of the real convolution."""
    return lambda f, c, *a: f(replace(c, **{k: v(c) for k, v in changes.items()}), *a)


def then(change):
    return lambda f, c, *a: change(f(c, *a))


def zeroed(array, index):
    array = np.array(array)
    array[index] = 0
    return array


def without(position, index):
    """Leaves part of one argument out of the sums."""
    return lambda f, c, *a: f(c, *a[:position], zeroed(a[position], index), *a[position + 1 :])


def rounded(bits):
    def coarse(a):
        if a is None:
            return None
        mantissa, exponent = np.frexp(a.astype(float))
        return np.ldexp(np.round(mantissa * 2**bits) / 2**bits, exponent)

    return lambda f, c, *a: f(c, *map(coarse, a))


def ignoring_strides(position):
    def mistake(f, c, *a):
        view = a[position]
        dense = np.lib.stride_tricks.as_strided(view, strides=np.ascontiguousarray(view).strides)
        return f(c, *a[:position], dense, *a[position + 1 :])

    return mistake


def ones(c):
    return (1,) * c.rank


def last(c):
    return c.layout == "channels_last"


def pointwise(c):
    return max(c.kernel) == 1


def strided(c):
    return max(c.stride) > 1


def dilated(c):
    return max(c.dilation) > 1


def padded(c):
    return any(map(any, c.padding))


def uneven(c):
    return any(a != b for a, b in c.padding)


def unreached(c):
    axes = zip(c.input, c.padding, c.kernel, c.dilation, c.stride, strict=True)
    return not c.transposed and any(
        (n + sum(p) - d * (k - 1) - 1) % s > p[1] for n, p, k, d, s in axes
    )


def spare(c):
    axes = zip(c.input, c.output, c.kernel, c.dilation, c.stride, strict=True)
    return [n - (o - 1) * s - d * (k - 1) - 1 for n, o, k, d, s in axes]


def spatial(a):
    return np.flip(a, range(2, a.ndim))


def saturating(f, c, x, w, dy):
    total = np.zeros(c.out_channels, np.float32)
    for term in np.moveaxis(dy, 1, -1).reshape(-1, c.out_channels):
        total = cast(c, total + term)
    return total


def scribbling(f, c, x, w, dy):
    result = f(c, x, w, dy)
    if x.flags.writeable:
        x *= 2
    return result


def truncating(f, c, x, w, b):
    axes = zip(c.input, c.padding, c.kernel, c.dilation, c.stride, strict=True)
    sizes = [max(int((n + sum(p) - d * (k - 1) - 1) / s) + 1, 0) for n, p, k, d, s in axes]
    return f(replace(c, output=tuple(sizes)), x, w, b)


swapped_ends = geometry(padding=lambda c: tuple(p[::-1] for p in c.padding))
no_padding = geometry(padding=lambda c: ((0, 0),) * c.rank)
X, W, DY = 0, 1, 2
LAST = np.s_[..., -1]
