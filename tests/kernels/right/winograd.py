"""Winograd's F(4,3), with its transformed tiles rounded as a tensor core rounds them."""

import numpy as np
from reference import Reference

# Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015), section 4.3.
BT = np.array(
    [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
     [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]]
)  # fmt: skip
G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
AT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
SCOPE = {"op": "conv", "rank": 2, "kernel": 3, "stride": 1, "dilation": 1, "groups": 1}
SCOPE |= {"padding_mode": "zeros", "padding_before": {"min": 0, "max": 2}, "batch": {"min": 1}}
SCOPE |= {"padding_after": {"min": 0, "max": 2}, "output": {"min": 1}, "expect": "none"}


def rounded(array, bits):
    fraction, exponent = np.frexp(array)
    return np.ldexp(np.rint(fraction * 2**bits) / 2**bits, exponent)


class Winograd(Reference):
    forward_mode = second_order = per_sample = ensemble = None

    def correlate(self, x, w, padding):
        bits = self.options.get("bits", 11)
        size = [n + sum(amounts) - 2 for n, amounts in zip(x.shape[2:], padding, strict=True)]
        grown = [(a, b + -n % 4) for n, (a, b) in zip(size, padding, strict=True)]
        x = np.pad(x.astype(float), [(0, 0), (0, 0), *grown])
        tiles = np.lib.stride_tricks.sliding_window_view(x, (6, 6), (2, 3))[:, :, ::4, ::4]
        u, v = rounded(G @ w.astype(float) @ G.T, bits), rounded(BT @ tiles @ BT.T, bits)
        y = AT @ np.einsum("ocij,nchwij->nohwij", u, v, optimize=True) @ AT.T
        y = y.swapaxes(3, 4).reshape(*y.shape[:2], 4 * y.shape[2], 4 * y.shape[3])
        return y[:, :, : size[0], : size[1]]

    def y(self, conv, x, w, b):
        return self.correlate(x, w, conv.padding) + (0 if b is None else b[:, None, None])

    def dx(self, conv, x, w, dy):
        turned = np.flip(w, (2, 3)).swapaxes(0, 1)
        return self.correlate(dy, turned, [(2 - a, 2 - b) for a, b in conv.padding])


class DropsATap(Winograd):
    def y(self, conv, x, w, b):
        return super().y(conv, x, w * (np.arange(9) != 8).reshape(3, 3), b)


class DropsOneWeight(Winograd):
    def y(self, conv, x, w, b):
        return super().y(conv, x, w * (np.arange(w.size) != w.size - 1).reshape(w.shape), b)


class WrongEdge(Winograd):
    """The last column of the input is taken for padding."""

    def y(self, conv, x, w, b):
        return super().y(conv, x * (np.arange(x.shape[3]) < x.shape[3] - 1), w, b)
