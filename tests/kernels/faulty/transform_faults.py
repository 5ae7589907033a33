"""Custom ops that go wrong under vmap, autocast or dynamic shapes, or on a device."""

import torch
from conformance.backends.torch.adapter import TorchAdapter
from conformance.backends.torch.compiled import TorchDynamicAdapter


def scaled_by_one(wrong):
    class Identity(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return x.clone()

        @staticmethod
        def setup_context(ctx, inputs, output):
            pass

        @staticmethod
        def backward(ctx, dy):
            return dy

        @staticmethod
        def jvp(ctx, tangent):
            return tangent.clone()

        @staticmethod
        def vmap(info, in_dims, x):
            x = x.movedim(in_dims[0], 0)
            return (x.flip(0) if wrong else x.clone()), 0

    return Identity.apply


class WithRule(TorchAdapter):
    def convolve(self, conv, x, w, b):
        return super().convolve(conv, scaled_by_one(self.options["wrong"])(x), w, b)


class OldStyle(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, dy):
        return dy


class WithoutRule(TorchAdapter):
    def convolve(self, conv, x, w, b):
        return super().convolve(conv, OldStyle.apply(x), w, b)


class MixedUpKernels(TorchAdapter):
    def convolve(self, conv, x, w, b):
        return super().convolve(conv, x, scaled_by_one(self.options["wrong"])(w), b)


class HalfGradient(TorchAdapter):
    def pullback(self, conv, x, w, b, dy):
        dx, dw = super().pullback(conv, x, w, b, dy)
        return [dx, dw.to(getattr(torch, conv.arithmetic))]


class IgnoresAutocast(TorchAdapter):
    def convolve(self, conv, x, w, b):
        with torch.autocast("cpu", enabled=False):
            return super().convolve(conv, x, w, b)


class FirstSize(TorchDynamicAdapter):
    """It keeps the width of the first output that it made."""

    def convolve(self, conv, x, w, b):
        y = self.eager(conv)(x, w, b)
        width = vars(self).setdefault("width", y.shape[-1])
        return y.flatten(-2).roll(width - y.shape[-1], -1).reshape(y.shape)


class Sticky(TorchAdapter):
    """Like CUDA after an illegal access, it fails everything once it has met a batch of 3."""

    broken = False

    def convolve(self, conv, x, w, b):
        self.broken |= conv.batch == 3
        self.found_device()
        return super().convolve(conv, x, w, b)

    def found_device(self):
        if self.broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return super().found_device()


class Switches(TorchAdapter):
    def convolve(self, conv, x, w, b):
        cudnn = torch.backends.cudnn
        raise ValueError(
            f"cudnn {cudnn.enabled}, benchmark {cudnn.benchmark}, tf32 {cudnn.allow_tf32}"
        )
