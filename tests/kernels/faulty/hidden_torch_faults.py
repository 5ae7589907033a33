"""Custom ops on PyTorch with faults that tidy data hides. `says` is part of the report on each."""

import ctypes

import torch
from conformance.backends.torch.adapter import TorchAdapter


def raw(tensor, index):
    """The float32 at this distance from the tensor's first element, as a C kernel sees it."""
    return ctypes.c_float.from_address(tensor.data_ptr() + 4 * index)


def plain(tensor):
    return tensor.dtype == torch.float32 and tensor.is_contiguous() and tensor.numel() > 0


class CustomOp(TorchAdapter):
    """A correct op. Subclasses spoil its operands or its results."""

    forward_mode = second_order = per_sample = None

    def y(self, right, x, w):
        return right(x, w)

    def dx_dw(self, right, x, w, dy):
        return right(x, w, dy)

    def convolve(self, conv, x, w, b):
        op, real = self, super().convolve

        def forward(x, w):
            return real(conv, x.double(), w.double(), None).to(x.dtype)

        def backward(x, w, dy):
            return torch.autograd.functional.vjp(forward, (x, w), dy)[1]

        class Function(torch.autograd.Function):
            @staticmethod
            def forward(context, x, w):
                context.save_for_backward(x, w)
                return op.y(forward, x, w)

            @staticmethod
            def backward(context, dy):
                return op.dx_dw(backward, *context.saved_tensors, dy)

        y = Function.apply(x, w)
        return y if b is None else y + b.reshape(-1, *[1] * conv.rank)


class StoresTheInputInHalfRange(CustomOp):
    says = "values: right near 1"

    def dx_dw(self, right, x, w, dy):
        return right(torch.where(x.abs() < 6e-8, 0, x), w, dy)


class OverrunsItsOutput(CustomOp):
    says = "past the end of a"

    def y(self, right, x, w):
        values = right(x, w)
        y = torch.empty(values.shape, dtype=x.dtype).copy_(values)
        if plain(y):
            raw(y, y.numel()).value = 0
        return y


class ScribblesBeforeTheCotangent(CustomOp):
    says = "before the start of the cotangent"

    def dx_dw(self, right, x, w, dy):
        if plain(dy):
            raw(dy, -3).value = 1
        return right(x, w, dy)


class ReadsPastTheKernel(CustomOp):
    says = "read outside the kernel"

    def y(self, right, x, w):
        return right(x, w) + (0 * raw(w, w.numel()).value if plain(w) else 0)


class AccumulatesIntoEmpty(CustomOp):
    says = "left unwritten"

    def dx_dw(self, right, x, w, dy):
        dx, dw = right(x, w, dy)
        return dx, torch.empty_like(w).add_(dw)


class ScalesNewEmptyByZero(CustomOp):
    """A matrix product with beta = 0 that still reads its destination."""

    says = "left unwritten"

    def y(self, right, x, w):
        y = right(x, w)
        return 0 * x.new_empty(y.shape) + y


class IgnoresTheStorageOffset(CustomOp):
    says = "kernel"

    def y(self, right, x, w):
        return right(x, w.as_strided(w.shape, w.stride(), 0))


class CleansItsGradients(CustomOp):
    says = "the NaN misses"

    def dx_dw(self, right, x, w, dy):
        return tuple(torch.nan_to_num(gradient) for gradient in right(x, w, dy))


class PlanLacksTheStride(CustomOp):
    says = "depends on the previous call"

    def convolve(self, conv, x, w, b):
        key = x.shape, w.shape, conv.padding, conv.dilation, conv.transposed, conv.groups
        key += conv.padding_mode, conv.output_padding
        return super().convolve(vars(self).setdefault("plans", {}).setdefault(key, conv), x, w, b)
