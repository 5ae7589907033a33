"""Kernels that are right until an index outgrows the type that holds it."""

import numpy as np
from reference import Reference

AXES = {
    "sample": lambda conv: conv.batch,
    "input channel": lambda conv: conv.in_channels // conv.groups,
    "output channel": lambda conv: conv.out_channels // conv.groups,
    "group": lambda conv: conv.groups,
    "column": lambda conv: conv.input[-1],
    "row": lambda conv: conv.input[-2] if conv.rank > 1 else 1,
}


class Wrapping(Reference):
    """The forward pass holds one index in `bits` bits, wherever it reads with it."""

    def y(self, conv, x, w, b):
        axis, modulus = self.options.get("axis", "sample"), 2 ** self.options.get("bits", 16)

        def wrapped(array, axis):
            return array.take(np.arange(array.shape[axis]) % modulus, axis)

        of_x = {"sample": 0, "input channel": 1, "group": 1, "column": -1, "row": -2}
        of_w = {"input channel": 1, "output channel": 0, "group": 0}
        x = wrapped(x, of_x[axis]) if axis in of_x else x
        return super().y(conv, x, wrapped(w, of_w[axis]) if axis in of_w else w, b)


class HalfCoordinates(Reference):
    def y(self, conv, x, w, b):
        for axis, size in enumerate(conv.input, start=2):
            x = x.take(np.arange(size).astype(np.float16).astype(int), axis, mode="clip")
        return super().y(conv, x, w, b)
