"""NumPy kernels with faults that tidy data hides. `says` is part of the report on each."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided
from reference import Reference, cast

SMALL, LARGE = "only at small values", "only at large values"
HISTORY = "depends on the previous call"


def beyond(array, distance):
    """The one element that lies this far from the array's first in memory."""
    step = array.itemsize * (1 if distance > 0 else -1)
    return as_strided(array, (abs(distance) + 1,), (step,))[-1:]


class FlushesSmallWeights(Reference):
    says = SMALL

    def y(self, conv, x, w, b):
        return super().y(conv, x, np.where(abs(w) < 0.05, 0, w), b)


class ClipsTheCotangent(Reference):
    says = LARGE

    def dx(self, conv, x, w, dy):
        return super().dx(conv, x, w, np.clip(dy, -4, 4))


class AddsAnEpsilon(Reference):
    says = SMALL

    def dw(self, conv, x, w, dy):
        return super().dw(conv, x, w, dy) + 1e-12


class SaturatesAtTheHalfRange(Reference):
    says = LARGE

    def dw(self, conv, x, w, dy):
        return np.clip(super().dw(conv, x, w, dy), -65504, 65504)


class ZeroesTinyBiasGradients(Reference):
    says = SMALL

    def db(self, conv, x, w, dy):
        db = super().db(conv, x, w, dy)
        return np.where(abs(db) < 1e-8, 0, db)


class MasksByTheInput(Reference):
    """A ReLU's mask that has leaked into the input gradient."""

    says = "grad_input"

    def dx(self, conv, x, w, dy):
        return super().dx(conv, x, w, dy) * (x != 0)


class SkipsPrunedWeights(Reference):
    says = "grad_kernel"

    def dw(self, conv, x, w, dy):
        return super().dw(conv, x, w, dy) * (w != 0)


class SumsSamplesInHalfPrecision(Reference):
    says = "bfloat16 accumulator"

    def dw(self, conv, x, w, dy):
        if conv.batch < 64:
            return super().dw(conv, x, w, dy)
        total = np.zeros(w.shape)
        for n in range(conv.batch):
            total = cast(conv, total + super().dw(conv, x[n : n + 1], w, dy[n : n + 1]))
        return total


class ScalesTheGradient(Reference):
    says = "scaled by 1.0002"

    def dx(self, conv, x, w, dy):
        return super().dx(conv, x, w, dy) * 1.0002


class ReadsPastTheInput(Reference):
    """It masks the stray value by multiplying it with zero."""

    says = "read outside the input"

    def y(self, conv, x, w, b):
        y = super().y(conv, x, w, b)
        if x.size and x.flags.c_contiguous:
            y.reshape(-1)[-1:] += 0 * beyond(x, x.size)
        return y


class ReadsBeforeTheCotangent(Reference):
    says = "read outside the cotangent"

    def dw(self, conv, x, w, dy):
        return super().dw(conv, x, w, dy) + (0 * beyond(dy, -1) if dy.size else 0)


class WritesPastTheKernel(Reference):
    says = "past the end of the kernel"

    def dx(self, conv, x, w, dy):
        if w.flags.c_contiguous and w.flags.writeable:
            beyond(w, w.size + 2)[:] = 0
        return super().dx(conv, x, w, dy)


class WritesBeforeItsResult(Reference):
    says = "before the start of a"

    def forward(self, conv, x, w, b):
        right = super().forward(conv, x, w, b)
        y = np.empty(right.shape, right.dtype)
        y[...] = right
        if y.size:
            beyond(y, -1)[:] += 1
        return y


class AddsIntoFreshMemory(Reference):
    says = "left unwritten"

    def dw(self, conv, x, w, dy):
        return np.empty(w.shape) + super().dw(conv, x, w, dy)


class LeavesUnreachedInputs(Reference):
    says = "left unwritten"

    def dx(self, conv, x, w, dy):
        reached = super().dx(conv, x, np.ones_like(w), np.ones_like(dy)) > 0
        return np.where(reached, super().dx(conv, x, w, dy), np.empty_like(x))


class RoundsThePointerDown(Reference):
    says = "offset input"

    def y(self, conv, x, w, b):
        if x.size and (extra := x.ctypes.data % 16 // x.itemsize) and x.flags.c_contiguous:
            x = as_strided(beyond(x, -extra), x.shape, x.strides)
        return super().y(conv, x, w, b)


class AssumesDenseSamples(Reference):
    """It honours every stride of the cotangent but the batch's."""

    says = "channel_slice cotangent"

    def dx(self, conv, x, w, dy):
        if dy.size and dy[0].flags.c_contiguous and dy.strides[0]:
            dy = as_strided(dy, strides=(dy[0].nbytes, *dy.strides[1:]))
        return super().dx(conv, x, w, dy)


class DropsNans(Reference):
    says = "the NaN misses"

    def dw(self, conv, x, w, dy):
        return super().dw(conv, x, w, np.where(np.isnan(dy), 0, dy))


class MasksItsNeighbour(Reference):
    """Its halo reads the next sample, and multiplies that with zero."""

    says = "reaches another sample"

    def y(self, conv, x, w, b):
        y = super().y(conv, x, w, b)
        if y.size:
            y.reshape(len(y), -1)[:-1, -1] += 0 * x.reshape(len(x), -1)[1:, 0]
        return y


class PlanLacksTheDilation(Reference):
    says = HISTORY

    def dw(self, conv, x, w, dy):
        plan = vars(self).setdefault("plans", {}).setdefault((x.shape, w.shape), conv)
        return super().dw(replace(conv, dilation=plan.dilation), x, w, dy)


class PlanLacksThePadding(Reference):
    says = HISTORY

    def dx(self, conv, x, w, dy):
        key = x.shape, w.shape, conv.stride, conv.dilation, conv.transposed
        plan = vars(self).setdefault("plans", {}).setdefault(key, conv)
        return super().dx(replace(conv, padding=plan.padding), x, w, dy)


class ScratchLacksTheBatch(Reference):
    says = HISTORY

    def dw(self, conv, x, w, dy):
        key = replace(conv, batch=0)
        room = vars(self).setdefault("room", {}).setdefault(key, conv.batch)
        return super().dw(conv, x[:room], w, dy[:room])


class SumsStaleScratch(Reference):
    """Its scratch space only grows, and the sum runs over all of it."""

    says = HISTORY

    def db(self, conv, x, w, dy):
        kept = vars(self).setdefault("kept", {})
        stale = kept.get(dy.shape[1:], dy)[len(dy) :]
        kept[dy.shape[1:]] = np.concatenate([dy, stale])
        return super().db(conv, x, w, kept[dy.shape[1:]])
