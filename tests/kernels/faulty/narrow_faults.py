"""The scopes of real kernels, and faults that such kernels have.

The faults were written from what kernels get wrong, and not from the cases that a scope gets.
"""

import numpy as np
from mistakes import DY, X, rounded, then, without, zeroed
from reference import Reference

PLAIN = {"op": "conv", "rank": 2, "groups": 1, "dilation": 1, "padding_mode": "zeros"}
DEPTHWISE = {"op": "conv", "depthwise": True, "out_channels_per_group": 1, "dilation": 1}
EIGHTS = {"multiple_of": 8}
SCOPES = {
    "causal": DEPTHWISE | {"rank": 1, "padding": "causal", "stride": 1},
    "3x3": PLAIN | {"kernel": 3, "stride": 1},
    "1x1": PLAIN | {"kernel": 1, "stride": 1, "padding": 0},
    "stem": PLAIN | {"kernel": 7, "stride": 2, "padding": 3, "in_channels": 3},
    "depthwise": DEPTHWISE | {"rank": 2, "kernel": 3, "stride": 2, "padding": 1},
    "transposed": PLAIN | {"op": "conv_transpose", "kernel": 4, "stride": 2, "padding": 1},
    "patches": PLAIN | {"overlap": 0, "padding": 0, "stride_remainder": 0},
    "eights": PLAIN | {"in_channels": EIGHTS, "out_channels": EIGHTS},
    "one dtype": PLAIN | {"dtype": "bfloat16", "layout": "channels_last"},
    "video": PLAIN | {"rank": 3, "kernel": 3, "stride": 1, "padding": 1},
    "wavenet": {
        "op": "conv",
        "rank": 1,
        "kernel": 2,
        "stride": 1,
        "padding": "causal",
        "groups": 1,
    },
    "resnext": PLAIN | {"groups": 32, "kernel": 3, "padding": 1, "stride": [1, 2]},
}


def forgets_earlier_samples(right, conv, x, w, b):
    """At the start of each tile of 64, a window has only its last tap."""
    y = right(conv, x, w, b)
    y[..., 64::64] = right(conv, x, zeroed(w, np.s_[..., :-1]), b)[..., 64::64]
    return y


def has_a_tail(size, block):
    return size > block and size % block


# Each is the piece that it spoils, the cases on which it does, and the mistake.
FAULTS = {
    "halo at 64": ("y", lambda c: c.output[-1] > 64 and c.kernel[-1] > 1, forgets_earlier_samples),
    "tile of 256 in dx": ("dx", lambda c: c.output[-1] > 256, without(DY, np.s_[..., 256])),
    "tile of 1024 in dw": ("dw", lambda c: c.output[-1] > 1024, without(DY, np.s_[..., 1024:])),
    "full tile of rows": ("y", lambda c: c.input[0] % 32 == 0, without(X, np.s_[:, :, -1])),
    "one row past a tile": (
        "dw",
        lambda c: c.input[0] % 128 == 1 < c.input[0],
        without(X, np.s_[:, :, -1]),
    ),
    "input channel tail": ("y", lambda c: has_a_tail(c.in_channels, 32), without(X, np.s_[:, -1])),
    "output channel tail": (
        "dx",
        lambda c: has_a_tail(c.out_channels, 64),
        without(DY, np.s_[:, -1]),
    ),
    "channels past 512": ("dw", lambda c: c.out_channels > 512, without(DY, np.s_[:, 512:])),
    "batch tail": ("dw", lambda c: has_a_tail(c.batch, 4), without(DY, -1)),
    "batch past 64": ("db", lambda c: c.batch > 64, without(DY, np.s_[64:])),
    "a split sum from 700 terms": (
        "dw",
        lambda c: c.batch * c.positions >= 700,
        without(DY, np.s_[-1, ..., -1]),
    ),
    "whole blocks of 24": ("dx", lambda c: c.out_channels % 24 == 0, without(DY, np.s_[:, -1])),
    "rows of 12 and a tail": ("y", lambda c: has_a_tail(c.input[-1], 12), without(X, np.s_[:, 0])),
    "no bias": ("y", lambda c: True, lambda right, c, x, w, b: right(c, x, w, None)),
    "bias of a channel tail": (
        "db",
        lambda c: has_a_tail(c.out_channels, 16),
        then(lambda a: zeroed(a, -1)),
    ),
    "float64 in float32": ("dw", lambda c: c.dtype == "float64", rounded(24)),
    "float16 with a batch": ("dx", lambda c: c.dtype == "float16" and c.batch > 1, without(DY, -1)),
    "bfloat16 in channels last": (
        "y",
        lambda c: (c.dtype, c.layout) == ("bfloat16", "channels_last"),
        without(X, np.s_[:, -1]),
    ),
}
# Those that no case of the scope can show.
OUT_OF_REACH = {
    "1x1": {"halo at 64"},
    "stem": {"input channel tail"},
    "one dtype": {"float64 in float32", "float16 with a batch"},
    "resnext": {"input channel tail", "bias of a channel tail"},
}


def with_fault(name):
    piece, where, mistake = FAULTS[name]

    def faulty(self, conv, *arrays):
        right = getattr(Reference(), piece)
        return mistake(right, conv, *arrays) if where(conv) else right(conv, *arrays)

    return type("Faulty", (Reference,), {piece: faulty, "where": staticmethod(where)})()
