"""A user's function that computes gradients of a convolution, and has no forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from conformance import Conv
from conformance.model.roles import OPERANDS

from ..base.calls import DY, Call, W, X, require_symmetric
from .function import TorchStandIn
from .grad_ops import gradient_calls


class TorchPart(TorchStandIn):
    """It stands in for one of the functions of torch.nn.grad."""

    forward = output_shape = forward_mode = second_order = None  # type: ignore[assignment]
    per_sample = ensemble = None  # type: ignore[assignment]
    autocast = False

    @property
    def computed(self) -> Sequence[str]:
        return ["kernel" if self.like.endswith("weight") else "input"]

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "gradients": list(self.computed)}

    def call(self, conv: Conv) -> Call:
        return gradient_calls(conv)[self.computed[0]]

    def returned(self, conv: Conv, x: Any, w: Any, dy: Any) -> Any:
        call = self.subject_call(conv, self.call(conv), bias=True)
        return call.run(subject=self.subject, x=x, w=w, dy=dy)

    def pullback(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> Sequence[Any]:
        return [self.returned(conv, x, w, dy)]

    def describe(self, conv: Conv) -> str:
        return self.shown(conv, self.call(conv)) + self.remark(conv)


class AtenBackward(TorchPart):
    """It stands in for aten.convolution_backward, whose arguments all come by position."""

    optional: ClassVar = {}
    computed = OPERANDS

    def call(self, conv: Conv) -> Call:
        padding, extra = require_symmetric(conv, "aten.convolution_backward")
        geometry = [*map(list, (conv.stride, padding, conv.dilation)), conv.transposed, list(extra)]
        sizes = [conv.out_channels] if "bias" in conv.wrt else None
        mask = [role in conv.wrt for role in OPERANDS]
        return Call(self.like, DY, X, W, sizes, *geometry, conv.groups, mask)

    def pullback(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> Sequence[Any]:
        found = zip(OPERANDS, self.returned(conv, x, w, dy))
        return [gradient for role, gradient in found if role in conv.wrt]
