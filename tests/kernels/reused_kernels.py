"""Kernels that keep something between calls. Each is right in one plain call."""

import threading

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


def gradients(x, w, dy):
    return nn.grad.conv2d_input(x.shape, w, dy), nn.grad.conv2d_weight(x, w.shape, dy)


def function_of(forward, backward):
    """A function like F.conv2d, with no stride or padding, from the two halves of an op."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    op = type("Op", (torch.autograd.Function,), methods).apply
    return lambda x, w, b: op(x, w) if b is None else op(x, w) + b[:, None, None]


def saving(ctx, x, w):
    ctx.save_for_backward(x, w)
    return F.conv2d(x, w)


class Layer(nn.Conv2d):
    def convolved(self, x, w):
        return self._conv_forward(x, w, self.bias)


# Wrong


class DropsBiasInEval(Layer):
    def forward(self, x):
        return self._conv_forward(x, self.weight, self.bias if self.training else None)


class DropsBiasWithoutGrad(Layer):
    def forward(self, x):
        return self._conv_forward(x, self.weight, self.bias if torch.is_grad_enabled() else None)


class DoublesInInferenceMode(Layer):
    def forward(self, x):
        return super().forward(x) * (2 if torch.is_inference_mode_enabled() else 1)


class PacksByIdentity(Layer):
    key = None

    def key_of(self, weight):
        return id(weight)

    def forward(self, x):
        if self.key != self.key_of(self.weight):
            self.key, self.packed = self.key_of(self.weight), self.weight.clone()
        return self.convolved(x, self.packed)


class PacksBeforeTheStep(Layer):
    """Training leaves the pack for inference, and the optimiser comes after that."""

    packed = None

    def forward(self, x):
        if self.training or self.packed is None:
            self.packed = self.weight.detach().clone()
        return self.convolved(x, self.weight if self.training else self.packed)


class PlansOnce(Layer):
    rows = None

    def forward(self, x):
        self.rows = self.rows or len(x)
        y = super().forward(x)
        return torch.cat([y[: self.rows], 0 * y[self.rows :]])


def with_a_shared_workspace():
    workspace = {}

    def forward(ctx, x, w):
        ctx.save_for_backward(w)
        workspace["x"] = x.clone()
        return F.conv2d(x, w)

    return function_of(forward, lambda ctx, dy: gradients(workspace["x"], *ctx.saved_tensors, dy))


def spoils_what_it_saved():
    def forward(ctx, x, w):
        ctx.x, ctx.w = x.clone(), w.clone()
        return F.conv2d(x, w)

    def backward(ctx, dy):
        found = gradients(ctx.x, ctx.w, dy)
        ctx.x.zero_()
        return found

    return function_of(forward, backward)


def wrong_where_it_is_recorded(x, w, b):
    y = F.conv2d(x, w, b)
    return y + 1 if y.requires_grad else y


# Right


class PacksByVersion(PacksByIdentity):
    def key_of(self, weight):
        return weight.data_ptr(), weight._version


class PacksAfterEval(Layer):
    packed = None

    def forward(self, x):
        if self.training:
            return super().forward(x)
        if self.packed is None:
            self.packed = self.weight.detach().clone()
        return self.convolved(x, self.packed)


class PacksAfterEachEval(PacksAfterEval):
    def train(self, mode=True):
        self.packed = None
        return super().train(mode)


class PacksAsItLoads(Layer):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.packed = self.weight.detach().clone()
        self.register_load_state_dict_post_hook(
            lambda layer, _: setattr(layer, "packed", layer.weight.detach().clone())
        )

    def forward(self, x):
        assert not self.training
        return self.convolved(x, self.packed)


class CannotBeCopied(Layer):
    """It has a lock, a tensor that is no leaf, and a closure with itself and its cache."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.lock, self.norm, cache = threading.Lock(), self.weight.norm(), {}

        def kernel():
            if self.training:
                cache.clear()
                return self.weight
            return cache.setdefault("packed", self.weight.detach().clone())

        self.kernel = kernel

    def train(self, mode=True):
        super().train(mode)
        self.kernel()
        return self

    def forward(self, x):
        with self.lock:
            return self.convolved(x, self.kernel())


def checkpointed(reentrant):
    return lambda x, w, b: checkpoint(F.conv2d, x, w, b, use_reentrant=reentrant)
