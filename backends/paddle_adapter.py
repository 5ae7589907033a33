"""PaddlePaddle: paddle.nn.functional in dynamic mode."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np
import paddle

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.dtypes import DTYPES, is_carried
from conformance.model.geometry import without_negative_ends
from conformance.model.layouts import Layouts
from conformance.worker.views import Placement

from .base import recipes
from .base.autodiff import AutodiffAdapter
from .base.calls import B, Call, Name, W, X, require_symmetric
from .base.framework import Function
from .base.refusals import require_dtype


class PaddleAdapter(AutodiffAdapter):
    """Option: `device` (default cpu)."""

    title = "Paddle"
    namespace = {"paddle": paddle, "F": paddle.nn.functional}
    refusals = (
        r"\(NotFound\) (The kernel (?:with key \(.*?\) of kernel )?`\w+` is not registered)",
        r"\(Unavailable\) (The Op \w+ doesn't have any grad op)",
        r"ValueError: (Invalid padding, all value should be larger than or equal to 0)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        # Paddle's own handler at times sleeps for ever, so that a crash would count as a hang.
        paddle.disable_signal_handler()
        paddle.set_device(self.options.get("device", "cpu"))

    def found_device(self) -> str:
        return str((paddle.ones([1]) + 1).place)[len("Place(") : -1]

    def preamble(self, conv: Conv) -> list[str]:
        device = self.options.get("device", "cpu")
        return ["import paddle, paddle.nn.functional as F", f"paddle.set_device({device!r})"]

    def versions(self) -> dict[str, str]:
        return {"paddlepaddle": paddle.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native")

    def call(self, conv: Conv) -> Call:
        if conv.padding_name != "same" or conv.transposed:
            conv = without_negative_ends(conv)
        padding: Any = [amount for amounts in conv.padding for amount in amounts]
        if conv.padding_name == "valid" and not any(conv.output_padding):
            padding = "VALID"
        if conv.padding_name == "same" and not conv.transposed:
            padding = "SAME"
        common = {
            "stride": list(conv.stride),
            "padding": padding,
            "dilation": list(conv.dilation),
            "groups": conv.groups,
            "data_format": self.layouts(conv).data.replace("W", "L" if conv.rank == 1 else "W"),
        }
        if conv.padding_mode != "zeros":
            amounts = set(require_symmetric(conv, "a Paddle layer's padding_mode")[0])
            if len(amounts) > 1:
                raise Unsupported("a Paddle layer's padding_mode takes one amount for all axes")
            common["padding"] = amounts.pop()
            sizes = conv.in_channels, conv.out_channels, list(conv.kernel)
            layer = f"paddle.nn.Conv{conv.rank}D"
            return Call(layer, *sizes, padding_mode=conv.padding_mode, **common)
        if not conv.transposed:
            return Call(f"F.conv{conv.rank}d", X, W, B, **common)
        if any(conv.output_padding):
            common["output_padding"] = list(conv.output_padding)
        return Call(f"F.conv{conv.rank}d_transpose", X, W, B, **common)

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        if conv.padding_mode == "zeros":
            return super().convolve(conv, x, w, b)
        return self.through_layer(self.call(conv).run(**self.namespace), x, w, b)

    def through_layer(self, layer: Any, x: Any, w: Any, b: Any) -> Any:
        del layer.weight, layer.bias
        vars(layer).update(weight=w, bias=b)
        return layer(x)

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        if conv.padding_mode == "zeros":
            return super().written_out(conv, bias)
        line = f"return self.through_layer({self.call(conv)}, x, w, b)"
        return {"convolve": recipes.function("convolve(x, w, b)", line)}

    def convert(self, conv: Conv, array: Array) -> Any:
        return paddle.to_tensor(array).astype(conv.dtype)

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call:
        shape, strides, offset, _ = placement
        in_bytes = offset * DTYPES[conv.dtype].itemsize
        return Call("paddle.as_strided", storage, list(shape), list(strides), in_bytes)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        if is_carried(conv.dtype):
            tensor = tensor.astype("float32")
        return np.asarray(tensor.numpy())

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        nested = not all(tensor.stop_gradient for tensor in [*primals, *cotangents])
        for primal in primals:
            primal.stop_gradient = False
        outputs = list(function(*primals))
        found = paddle.grad(
            outputs, list(primals), list(cotangents), create_graph=nested, allow_unused=True
        )
        return [paddle.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        return paddle.incubate.autograd.jvp(
            lambda *given: function(*given)[0], list(primals), list(tangents)
        )[1]
