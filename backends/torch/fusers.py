"""The neighbours in PyTorch: eager, folded by its own utility, compiled and frozen."""

from __future__ import annotations

import inspect
from typing import ClassVar

import torch

from conformance import Conv
from conformance.model.conv import NORM_EPSILON
from conformance.model.operations import FORWARD
from conformance.model.roles import symbol

from ..base.calls import Call
from ..base.fusers import Fuser
from ..base.recipes import function

# Inductor's switches for the passes that rewrite a convolution and are off by default.
FOLDING, AS_MATMUL = "efficient_conv_bn_eval_fx_passes", "conv_1x1_as_mm"


class TorchFuser(Fuser):
    activations: ClassVar = {
        "relu": "F.relu(y)",
        "relu6": "F.relu6(y)",
        "leaky_relu": "F.leaky_relu(y, {})",
        "clamp": "torch.clamp(y, {}, {})",
        "hardswish": "F.hardswish(y)",
        "silu": "F.silu(y)",
        "gelu": "F.gelu(y)",
        "gelu_tanh": "F.gelu(y, approximate='tanh')",
        "tanh": "torch.tanh(y)",
        "sigmoid": "torch.sigmoid(y)",
    }

    def padded(self) -> list[str]:
        return [f"x = F.pad(x, {[n for pair in self.amounts()[:1:-1] for n in pair]})"]

    def normed(self) -> list[str]:
        return [f"y = F.batch_norm(y, norm[2], norm[3], norm[0], norm[1], eps={NORM_EPSILON})"]


class FoldingFuser(TorchFuser):
    """The folded layer has new parameters, so the gradients come from the plain ops."""

    def variants(self) -> list[str]:
        if not self.conv.batch_norm:
            return [""]
        if self.conv.transposed and not _folds_transposed_layers():
            return ["F.batch_norm"]
        return ["F.batch_norm", "fuse_conv_bn_eval"]

    def convolved(self, operation: str) -> list[str]:
        if not self.variant or operation != FORWARD.name:
            return super().convolved(operation)
        conv = self.conv
        keywords = ", transpose=True" if conv.transposed else ""
        return [
            f"layer = {self.adapter.layer_call(conv.bare, device='meta')}.eval()",
            "layer.weight = torch.nn.Parameter(w)",
            f"layer.bias = {'torch.nn.Parameter(b)' if self.bias else None}",
            f"bn = torch.nn.BatchNorm{conv.rank}d({conv.out_channels}, eps={NORM_EPSILON}).eval()",
            "bn.weight, bn.bias = map(torch.nn.Parameter, norm[:2])",
            "bn.running_mean, bn.running_var = norm[2:]",
            f"y = torch.nn.utils.fuse_conv_bn_eval(layer, bn{keywords})(x)",
        ]


def _folds_transposed_layers() -> bool:
    """Old releases do not."""
    return "transpose" in inspect.signature(torch.nn.utils.fuse_conv_bn_eval).parameters


def variants(conv: Conv) -> list[str]:
    """The ways to compile a case: as by default, and with each optional pass that rewrites it."""
    is_fused = bool(conv.neighbours) and not conv.autocast
    found = ["weights as inputs", "freezing"] if is_fused and not conv.wrt else [""]
    if is_fused and conv.batch_norm and conv.padding_mode == "zeros":
        # A wrong output ends a case, so one with gradients gets only the layers' own spelling.
        found += [f"{FOLDING}, by position", *[f"{FOLDING}, by keyword"] * (not conv.wrt)]
    is_pointwise = {*conv.kernel, *conv.stride, *conv.dilation, conv.groups} == {1}
    if is_pointwise and not (conv.transposed or any(map(any, conv.padding))):
        found.append(AS_MATMUL)
    return found


class CompilingFuser(TorchFuser):
    """Under autocast the convolution is compiled alone."""

    def _plain(self, variant: str) -> str:
        """Defines the convolution as a function of (x, w, b)."""
        if not variant.endswith("by position"):
            return "plain = self.eager(conv)"
        call = self.adapter.call(self.conv.bare)
        order = ["stride", "padding", "dilation", "groups"]
        if self.conv.transposed:
            order[2:] = ["output_padding", "groups", "dilation"]
        spelled = Call(call.function, *call.args, *(call.kwargs[name] for name in order))
        return f"plain = lambda x, w, b: {spelled}"

    def convolved(self, operation: str) -> list[str]:
        lines = super().convolved(operation)
        return lines if self.conv.autocast else ["y = plain(x, w, b)", *lines[1:]]

    def definition(self, operation: str) -> list[str]:
        lines = super().definition(operation)
        if self.conv.autocast:
            return lines
        variant = variants(self.conv)[self.variant]
        if variant != "freezing":
            # Without a reset, cases that differ only in their neighbours use up the recompiles.
            first = [
                "torch.compiler.reset()" + f"  # {variant}" * bool(variant),
                self._plain(variant),
            ]
            return [*first, *lines, "fused = self.proven(fused)"]
        # Inductor folds only what a module holds.
        held = [symbol(r) for r in self.conv.operands if r in ("kernel", "bias", "norm")]
        inputs = "x, r" if self.conv.residual else "x"
        call = ", ".join(f"this.{n}" if n in held else n for n in self.operands.split(", "))
        frozen = function(
            f"fused({self.operands})",
            "class Model(torch.nn.Module):",
            f"    def forward(this, {inputs}):",
            f"        return unfrozen({call})",
            "model = Model().eval()",
            *(f"model.register_buffer({name!r}, {name})" for name in held),
            "torch.compiler.reset()",
            "with torch.no_grad(), inductor.patch(freezing=True):",
            f"    return self.proven(model)({inputs})",
        )
        imports = "from torch._inductor import config as inductor"
        return [imports, "plain = self.eager(conv)", *lines, "unfrozen = fused", frozen]
