"""The neighbours in PyTorch: eager, folded by its own utility, compiled and frozen."""

from __future__ import annotations

from typing import ClassVar

from conformance.model.conv import NORM_EPSILON
from conformance.model.operations import FORWARD
from conformance.model.roles import symbol

from ..base.fusers import Fuser
from ..base.recipes import function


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
        return ["F.batch_norm", "fuse_conv_bn_eval"] if self.conv.batch_norm else [""]

    def convolved(self, operation: str) -> list[str]:
        if not self.variant or operation != FORWARD.name:
            return super().convolved(operation)
        conv = self.conv
        return [
            f"layer = {self.adapter.layer_call(conv.bare, device='meta')}.eval()",
            "layer.weight = torch.nn.Parameter(w)",
            f"layer.bias = {'torch.nn.Parameter(b)' if self.bias else None}",
            f"bn = torch.nn.BatchNorm{conv.rank}d({conv.out_channels}, eps={NORM_EPSILON}).eval()",
            "bn.weight, bn.bias = map(torch.nn.Parameter, norm[:2])",
            "bn.running_mean, bn.running_var = norm[2:]",
            f"y = torch.nn.utils.fuse_conv_bn_eval(layer, bn, transpose={conv.transposed})(x)",
        ]


class CompilingFuser(TorchFuser):
    """Under autocast the convolution is compiled alone."""

    def variants(self) -> list[str]:
        return [""] if self.conv.wrt or self.conv.autocast else ["weights as inputs", "freezing"]

    def convolved(self, operation: str) -> list[str]:
        lines = super().convolved(operation)
        return lines if self.conv.autocast else ["y = plain(x, w, b)", *lines[1:]]

    def definition(self, operation: str) -> list[str]:
        lines = super().definition(operation)
        if self.conv.autocast:
            return lines
        if not self.variant:
            # Without a reset, cases that differ only in their neighbours use up the recompiles.
            first = ["torch.compiler.reset()", "plain = self.eager(conv)"]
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
