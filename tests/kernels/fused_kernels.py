"""Fused kernels in PyTorch: right ones that differ in what they may, and planted faults."""

import torch
import torch.nn.functional as F
from conformance.backends.torch.adapter import TorchAdapter

FUNCTIONS = {
    None: lambda z: z,
    "relu": F.relu,
    "relu6": F.relu6,
    "leaky_relu": F.leaky_relu,
    "clamp": torch.clamp,
    "hardswish": F.hardswish,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda z: F.gelu(z, approximate="tanh"),
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


def per_channel(conv, values):
    return values.reshape(-1, *[1] * conv.rank)


class Fused(TorchAdapter):
    """It rounds after each op. A subclass replaces one part."""

    neighbours = ("activation", "residual", "batch_norm", "separate_padding")

    def convolve(self, conv, x, w, b, residual=None, norm=None):
        x = self.padded(x, conv.separate_padding or [])
        z = self.normed(conv, x, w, b, norm) if conv.batch_norm else self.linear(conv, x, w, b)
        side = self.side(conv)
        y = self.activated(conv, z + residual if side == "before" else z)
        return y + residual if side == "after" else y

    def padded(self, x, amounts):
        return F.pad(x, [amount for pair in amounts[::-1] for amount in pair])

    def linear(self, conv, x, w, b):
        return super().convolve(conv.bare, x, w, b)

    def normed(self, conv, x, w, b, norm):
        return F.batch_norm(self.linear(conv, x, w, b), *norm[2:], *norm[:2], eps=0.25)

    def side(self, conv):
        return conv.residual

    def activated(self, conv, z):
        return FUNCTIONS[conv.activation](z, *conv.activation_parameters)


class RoundsOnce(Fused):
    def convolve(self, conv, x, w, b, **further):
        wide = [t if t is None else t.double() for t in (x, w, b)]
        further = {name: tensor.double() for name, tensor in further.items()}
        return super().convolve(conv, *wide, **further).to(x.dtype)


class OtherSideOfKinks(Fused):
    """At a kink, it takes the derivative of the side that PyTorch does not."""

    def activated(self, conv, z):
        if conv.activation in ("relu", "leaky_relu"):
            return torch.where(z >= 0, z, z * (conv.activation_parameters or [0])[0])
        if conv.activation == "relu6":
            return z.clamp(0, 6)
        if conv.activation == "clamp":
            return F.hardtanh(z, *conv.activation_parameters)
        if conv.activation == "hardswish":
            return z * (z + 3).clamp(0, 6) / 6
        return super().activated(conv, z)


class Folded(Fused):
    def scaled(self, conv, w, scale):
        if not conv.transposed:
            return w * per_channel(conv, scale)[:, None]
        grouped = w.reshape(conv.groups, -1, *w.shape[1:])
        return (grouped * scale.reshape(conv.groups, 1, -1, *[1] * conv.rank)).reshape(w.shape)

    def normed(self, conv, x, w, b, norm):
        scale = norm[0] / (norm[3] + 0.25).sqrt()
        shift = ((0 if b is None else b) - norm[2]) * scale + norm[1]
        return self.linear(conv, x, self.scaled(conv, w, scale), shift)


class NoActivation(Fused):
    def activated(self, conv, z):
        return z


class OtherGelu(Fused):
    def activated(self, conv, z):
        return F.gelu(z) if conv.activation == "gelu_tanh" else super().activated(conv, z)


class LateBias(Fused):
    def convolve(self, conv, x, w, b, **further):
        y = super().convolve(conv, x, w, None, **further)
        return y if b is None else y + per_channel(conv, b)


class _MasksByCotangent(torch.autograd.Function):
    forward = staticmethod(lambda context, z: z.relu())
    backward = staticmethod(lambda context, dy: dy * (dy > 0))


class WrongMask(Fused):
    def activated(self, conv, z):
        if conv.activation == "relu":
            return _MasksByCotangent.apply(z)
        return super().activated(conv, z)


class SkipsDerivative(Fused):
    def activated(self, conv, z):
        return z + (super().activated(conv, z) - z).detach()


class WrongSlope(Fused):
    def activated(self, conv, z):
        leaky = conv.activation == "leaky_relu"
        return F.leaky_relu(z, 0.1) if leaky else super().activated(conv, z)


class WrongSide(Fused):
    def side(self, conv):
        return {"before": "after", "after": "before"}.get(conv.residual)


class WrongAxis(Folded):
    def scaled(self, conv, w, scale):
        if conv.transposed and len(w) == len(scale):
            return w * per_channel(conv, scale)[:, None]
        return super().scaled(conv, w, scale)


class WrongSign(Fused):
    def padded(self, x, amounts):
        return super().padded(x, [(-before, after + 2 * before) for before, after in amounts])


RIGHT = [Fused, RoundsOnce, OtherSideOfKinks, Folded]
# Each with the words that must name it.
FAULTS = {
    NoActivation: "output: relu is not applied",
    OtherGelu: "output: the activation is gelu, not gelu_tanh",
    LateBias: "output: the bias is added after the activation",
    WrongMask: "grad_input: the backward pass masks with the wrong tensor: the cotangent",
    SkipsDerivative: "grad_input: the gradient skips the activation",
    WrongSlope: "output: the activation is {leaky_relu: 0.1}, not leaky_relu",
    WrongSide: "output: the residual is added after the activation, not before it",
    WrongAxis: "output: the batch norm is folded along the kernel's input channels",
    WrongSign: "output: the separate padding is merged with the wrong sign",
}
