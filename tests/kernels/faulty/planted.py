"""Adapters that misbehave as processes, or as the reports in cases/reported did."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from reference import Reference

from conformance import Adapter, Unsupported


class KernelInOihw(Reference):
    """Hands back OIHW memory as if it were HWIO."""

    def dw(self, conv, x, w, dy):
        dw = super().dw(conv, x, w, dy)
        return dw.reshape(*dw.shape[2:], dw.shape[1], dw.shape[0]).transpose(3, 2, 0, 1)


class ByBatch(Reference):
    """The batch size chooses the misbehaviour; 1 and anything above 12 behave."""

    def backward(self, conv, x, w, b, dy):
        if conv.batch == 2:
            os.abort()
        if conv.batch == 3:
            ctypes.string_at(0)
        if conv.batch == 4:
            subprocess.Popen(["sleep", "600"])
            Path("hanging").touch()
            # Holds the GIL, as a spinning kernel may.
            ctypes.PyDLL(None).sleep(600)
        if conv.batch == 5:
            raise RuntimeError("planted \x1b<b>error</b>")
        if conv.batch == 6:
            print("flood\n" * 500_000)
            os.write(1, b"\x00conv" * 200_000)
            sys.stdin.read()
        if conv.batch == 8:
            os.kill(os.getpid(), signal.SIGKILL)
        if conv.batch == 9:
            os.write(4, b"@conv this is not a message\n")
        if conv.batch == 10:
            raise Unsupported("planted limit")
        if conv.batch == 11:
            return "nonsense"
        if conv.batch == 12:
            sys.exit(0)
        return super().backward(conv, x, w, b, dy)

    def forward(self, conv, x, w, b):
        y = super().forward(conv, x, w, b)
        return y[..., :1] if conv.batch == 7 else y


class Poisoned(Reference):
    """Batch 2 damages the process: silently, or with a wrong result of its own if `loud`."""

    damaged = False

    def dw(self, conv, x, w, dy):
        wrong = (self.damaged and conv.batch != 2) or (conv.batch == 2 and self.options.get("loud"))
        self.damaged |= conv.batch == 2
        return super().dw(conv, x, w, dy) + bool(wrong)


class Unwritten(Reference):
    """For an empty batch, dw is fresh memory, too large for any allocator to have used before."""

    def dw(self, conv, x, w, dy):
        if conv.batch:
            return super().dw(conv, x, w, dy)
        return np.empty(5_000_000)[-w.size :].reshape(w.shape)


class DiesLater(Reference):
    """A gradient damages the process, which dies in the next call of the method `dies_in`."""

    fatal = None

    def backward(self, conv, x, w, b, dy):
        self.fatal = self.options["dies_in"]
        return super().backward(conv, x, w, b, dy)

    def forward(self, conv, x, w, b):
        if self.fatal == "forward":
            os.abort()
        return super().forward(conv, x, w, b)

    def output_shape(self, conv, x, w, b):
        if self.fatal == "output_shape":
            os.abort()


class AlwaysWrong(Reference):
    def __init__(self, options):
        super().__init__(options)
        with Path("starts").open("a") as file:
            file.write("start\n")

    def dw(self, conv, x, w, dy):
        return 2 * super().dw(conv, x, w, dy)


class StartsOnce(AlwaysWrong):
    def __init__(self, options):
        if Path("starts").exists():
            raise Unsupported
        super().__init__(options)


class ForwardOnly(Adapter):
    def forward(self, conv, x, w, b):
        return Reference().forward(conv, x, w, b)


class NoGradients(Reference):
    def backward(self, *_):
        raise Unsupported("no gradients")


class Nothing(Reference):
    def forward(self, *_):
        raise Unsupported("nothing at all")


class StridedTail(Reference):
    """Drops the last input channel from dw, given a stride and more than 4 channels."""

    def triggered(self, conv):
        return max(conv.stride) > 1 and conv.in_channels > 4

    def dw(self, conv, x, w, dy):
        if self.triggered(conv) and not Path(self.options.get("fix", "fixed")).exists():
            x = np.concatenate([x[:, :-1], 0 * x[:, -1:]], axis=1)
        return super().dw(conv, x, w, dy)


class TwoTails(StridedTail):
    """Two faults with one symptom: one needs a stride, the other a dilation."""

    def triggered(self, conv):
        return max(*conv.stride, *conv.dilation) > 1 and conv.in_channels > 4


class TwoErrors(Reference):
    def y(self, conv, *arrays):
        if max(conv.stride) > 1 or conv.groups > 1:
            raise ValueError("no strides" if max(conv.stride) > 1 else "no groups")
        return super().y(conv, *arrays)


class RareTail(StridedTail):
    calls = 0

    def triggered(self, conv):
        self.calls += 1
        return self.calls % 7 == 0 and super().triggered(conv)


class CrashingTail(StridedTail):
    def dw(self, conv, x, w, dy):
        if self.triggered(conv):
            os.abort()
        return super().dw(conv, x, w, dy)


class HangingTail(StridedTail):
    def dw(self, conv, x, w, dy):
        time.sleep(600 * (conv.in_channels > 1))
        return Reference.dw(self, conv, x, w, dy)


class Switched(Reference):
    """Has the one fault that the variable FAULT names."""

    fault = property(lambda self: os.environ.get("FAULT"))

    def forward(self, conv, x, w, b):
        if self.fault == "accepts":
            return x
        y = super().forward(conv, x, w, b)
        return {"output": -y, "misshapen": y[:1]}.get(self.fault, y)

    def output_shape(self, conv, x, w, b):
        return x.shape if self.fault == "static" else super().forward(conv, x, w, b).shape

    def backward(self, conv, x, w, b, dy):
        dx, dw, db = super().backward(conv, x, w, b, dy)
        if self.fault == "raises":
            raise RuntimeError("planted")
        if self.fault == "scribbles":
            dy *= 2
        if self.fault == "unsteady":
            dw *= 1 + np.random.default_rng().integers(2, size=dw.shape) * np.float32(2**-22)
        return dx, -dw if self.fault == "kernel" else dw, db

    def forward_mode(self, *arguments):
        return super().forward_mode(*arguments) * (2 if self.fault == "tangent" else 1)

    def second_order(self, *arguments):
        by_x, by_w, by_dy = super().second_order(*arguments)
        return by_x, None if self.fault == "second" else by_w, by_dy


class OnlyRefuses(Reference):
    """Raises on invalid requests, and computes nothing."""

    def forward(self, conv, x, w, b):
        self.validate(conv, w, b)
        raise Unsupported("nothing at all")
