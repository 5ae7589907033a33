"""Custom ops with a batching rule of their own, which the option `wrong` spoils."""

import torch
from conformance.backends.torch_adapter import TorchAdapter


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
