"""PyTorch's gradients through the functions of torch.nn.grad."""

from __future__ import annotations

from typing import Any

from conformance import Conv, Unsupported

from ..base import recipes
from ..base.calls import DY, Call, W, X, require_symmetric
from .adapter import TorchAdapter


def gradient_calls(conv: Conv) -> dict[str, Call]:
    """By the operand whose gradient it gives."""
    if conv.transposed or conv.padding_mode != "zeros":
        raise Unsupported("torch.nn.grad has no transposed convolution and no padding modes")
    common = {
        "stride": conv.stride,
        "padding": require_symmetric(conv, "torch.nn.grad")[0],
        "dilation": conv.dilation,
        "groups": conv.groups,
    }
    prefix = f"torch.nn.grad.conv{conv.rank}d"
    return {
        "input": Call(f"{prefix}_input", conv.shape("input"), W, DY, **common),
        "kernel": Call(f"{prefix}_weight", X, conv.shape("kernel"), DY, **common),
    }


class TorchGradOpsAdapter(TorchAdapter):
    """The functions of torch.nn.grad. It has none for the bias, which autograd supplies."""

    per_sample = ensemble = None  # type: ignore[assignment]
    autocast = False

    def calls(self, conv: Conv) -> list[Call]:
        """The forward call, then those for the input's and the kernel's gradient."""
        gradients = gradient_calls(conv).values()
        return [self.call(conv), *gradients]

    def eager(self, conv: Conv) -> Any:
        """A forward pass whose gradients torch.nn.grad lacks would only repeat `torch`."""
        self.calls(conv)
        return super().eager(conv)

    def direct_calls(self, conv: Conv) -> list[Call]:
        return [c for role, c in zip(("input", "kernel"), self.calls(conv)[1:]) if role in conv.wrt]

    def direct_gradients(self, conv: Conv, x: Any, w: Any, dy: Any) -> list[Any]:
        return [call.run(**self.namespace, x=x, w=w, dy=dy) for call in self.direct_calls(conv)]

    def pullback(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        found = self.direct_gradients(conv, x, w, dy)
        if "bias" in conv.wrt:
            found += self.vjp(lambda b: [self.convolve(conv, x, w, b)], [b], [dy])
        return found

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        direct = recipes.function("direct_gradients(x, w, dy)", f"return {self.direct_calls(conv)}")
        return {**super().written_out(conv, bias), "direct_gradients": direct}
