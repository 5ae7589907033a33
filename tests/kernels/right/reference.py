"""A correct NumPy adapter that shares no code with the oracle, for planted faults to build on."""

import numpy as np

from conformance import Adapter


def source_index(size, positions, mode):
    """The input cell that each position of the padded axis reads; a zero lies outside the axis."""
    if mode == "circular":
        return positions % size
    if mode == "replicate":
        return np.clip(positions, 0, size - 1)
    if mode == "reflect":
        return np.where(positions < size, abs(positions), 2 * (size - 1) - positions)
    return positions


def links(conv):
    """For each kernel tap, the flat input and output positions that it joins."""
    narrow, wide = (conv.input, conv.output) if conv.transposed else (conv.output, conv.input)
    for number, tap in enumerate(np.ndindex(*conv.kernel)):
        near = far = np.zeros(1, int)
        for axis, t in enumerate(tap):
            start = t * conv.dilation[axis] - conv.padding[axis][0]
            positions = start + np.arange(narrow[axis]) * conv.stride[axis]
            reads = source_index(wide[axis], positions, conv.padding_mode)
            inside = np.flatnonzero((reads >= 0) & (reads < wide[axis]))
            near = (near[:, None] * narrow[axis] + inside).ravel()
            far = (far[:, None] * wide[axis] + reads[inside]).ravel()
        yield (number, near, far) if conv.transposed else (number, far, near)


def by_group(conv, array):
    channels, positions = array.shape[1] // conv.groups, int(np.prod(array.shape[2:]))
    return array.astype(float).reshape(len(array), conv.groups, channels, positions)


def filters(conv, w):
    """As (group, output, input, tap)."""
    w = w.astype(float).reshape(conv.groups, len(w) // conv.groups, w.shape[1], -1)
    return w.swapaxes(1, 2) if conv.transposed else w


def accumulate(conv, target, where, values):
    if conv.padding_mode == "zeros":
        target[..., where] += values
    else:
        np.add.at(target, (..., where), values)


def output(conv, x, w, b):
    y = np.zeros((len(x), conv.out_channels, *conv.output))
    grouped, x, w = by_group(conv, y), by_group(conv, x), filters(conv, w)
    for tap, inputs, outputs in links(conv):
        accumulate(conv, grouped, outputs, w[..., tap] @ x[..., inputs])
    return grouped.reshape(y.shape) + (0 if b is None else b.reshape(-1, *[1] * conv.rank))


def grad_input(conv, w, dy):
    dx = np.zeros((len(dy), conv.in_channels, *conv.input))
    grouped, dy, w = by_group(conv, dx), by_group(conv, dy), filters(conv, w)
    for tap, inputs, outputs in links(conv):
        accumulate(conv, grouped, inputs, w[..., tap].swapaxes(1, 2) @ dy[..., outputs])
    return grouped.reshape(dx.shape)


def grad_kernel(conv, x, dy):
    x, dy = by_group(conv, x), by_group(conv, dy)
    taps = [(dy[..., o] @ x[..., i].swapaxes(2, 3)).sum(0) for _, i, o in links(conv)]
    dw = np.stack(taps, -1).swapaxes(1, 2) if conv.transposed else np.stack(taps, -1)
    return dw.reshape(-1, dw.shape[2], *conv.kernel)


def grad_bias(dy):
    return dy.astype(float).sum((0, *range(2, dy.ndim)))


def cast(conv, array):
    if conv.dtype == "bfloat16":
        # A worker may have only NumPy.
        # Eight significant bits, and fewer below the least normal number.
        step = np.ldexp(1.0, np.maximum(np.frexp(array)[1] - 8, -133))
        return (np.round(array / step) * step).astype(np.float32)
    return array.astype(conv.dtype)


def validate(conv, w, b):
    whole, split = conv.out_channels, conv.in_channels
    whole, split = (split, whole) if conv.transposed else (whole, split)
    if min(conv.stride + conv.dilation) < 1 or whole % conv.groups or split % conv.groups:
        raise ValueError("bad stride, dilation or groups")
    if w.shape[:2] != (whole, split // conv.groups) or (
        b is not None and len(b) != conv.out_channels
    ):
        raise ValueError("mismatched shapes")
    if conv.padding_mode == "reflect" and any(
        max(p) >= n for p, n in zip(conv.padding, conv.input, strict=True)
    ):
        raise ValueError("the reflection is too wide")


class Reference(Adapter):
    """Subclasses override the float64 pieces: y, dx, dw and db."""

    validate = staticmethod(validate)

    def y(self, conv, x, w, b):
        return output(conv, x, w, b)

    def dx(self, conv, x, w, dy):
        return grad_input(conv, w, dy)

    def dw(self, conv, x, w, dy):
        return grad_kernel(conv, x, dy)

    def db(self, conv, x, w, dy):
        return grad_bias(dy)

    def forward(self, conv, x, w, b):
        self.validate(conv, w, b)
        return cast(conv, self.y(conv, x, w, b))

    def backward(self, conv, x, w, b, dy):
        pieces = {"input": self.dx, "kernel": self.dw, "bias": self.db}
        return [cast(conv, f(conv, x, w, dy)) if r in conv.wrt else None for r, f in pieces.items()]

    def forward_mode(self, conv, x, w, b, vx, vw, vb):
        vx, vw = (0 * a if v is None else v for a, v in ((x, vx), (w, vw)))
        return cast(conv, output(conv, vx, w, vb) + output(conv, x, vw, None))

    def second_order(self, conv, x, w, b, dy, vx, vw, vb):
        by_x = None if vw is None else cast(conv, grad_input(conv, vw, dy))
        by_w = None if vx is None else cast(conv, grad_kernel(conv, vx, dy))
        return by_x, by_w, Reference.forward_mode(self, conv, x, w, b, vx, vw, vb)

    def per_sample(self, conv, xs, w, b, dys):
        return stacked(self, conv, [(x, w, b, dy) for x, dy in zip(xs, dys, strict=True)])

    def ensemble(self, conv, x, ws, bs, dys):
        bs = [None] * len(ws) if bs is None else bs
        return stacked(self, conv, [(x, *member) for member in zip(ws, bs, dys, strict=True)])


def stacked(adapter, conv, members):
    rows = [[adapter.forward(conv, *m[:3]), *adapter.backward(conv, *m)] for m in members]
    return [None if column[0] is None else np.stack(column) for column in zip(*rows, strict=True)]
