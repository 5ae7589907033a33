"""PaddlePaddle: paddle.nn.functional in dynamic mode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np
import paddle

from conformance import Conv
from conformance.layouts import Layouts, permutation
from conformance.worker.views import strided

from .autodiff import AutodiffAdapter, Function, require_dtype
from .calls import B, Call, W, X, require_zero_padding

if TYPE_CHECKING:
    from conformance.adapter import Array


class PaddleAdapter(AutodiffAdapter):
    """Option: `device` (default cpu)."""

    script = "paddle"
    namespace = {"F": paddle.nn.functional}
    refusals = (
        r"\(NotFound\) (The kernel (?:with key \(.*?\) of kernel )?`\w+` is not registered)",
        r"\(Unavailable\) (The Op \w+ doesn't have any grad op)",
        r"ValueError: (Invalid padding, all value should be larger than or equal to 0)",
    )
    # Paddle has forward mode for static graphs only.
    forward_mode = None  # type: ignore[assignment]

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        paddle.set_device(self.options.get("device", "cpu"))

    def versions(self) -> dict[str, str]:
        return {"paddlepaddle": paddle.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native")

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "paddle.nn.functional")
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
        if not conv.transposed:
            return Call(f"F.conv{conv.rank}d", X, W, B, **common)
        if any(conv.output_padding):
            common["output_padding"] = list(conv.output_padding)
        return Call(f"F.conv{conv.rank}d_transpose", X, W, B, **common)

    def tensor(self, conv: Conv, role: str, array: Array) -> Any:
        def convert(storage: Array) -> Any:
            return paddle.to_tensor(storage).astype(conv.dtype)

        def swapaxes(tensor: Any, last: int, other: int) -> Any:
            return tensor.transpose([*range(other), last, other])

        def broadcast_to(tensor: Any, shape: Sequence[int]) -> Any:
            return paddle.as_strided(tensor, list(shape), [0, *tensor.strides[1:]])

        view, layouts = conv.memory.get(role, "contiguous"), self.layouts(conv)
        if view == "contiguous":
            return convert(np.ascontiguousarray(array))
        tensor = strided(view, layouts.restore(role, array), convert, swapaxes, broadcast_to)
        return tensor.transpose(permutation(layouts.canonical(role), layouts.letters(role)))

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        array: Array = (tensor.astype("float32") if conv.dtype == "bfloat16" else tensor).numpy()
        return array

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        nested = not all(tensor.stop_gradient for tensor in [*primals, *cotangents])
        for primal in primals:
            primal.stop_gradient = False
        outputs = list(function(*primals))
        gradients = paddle.grad(
            outputs, list(primals), list(cotangents), create_graph=nested, allow_unused=True
        )
        return [paddle.zeros_like(p) if g is None else g for p, g in zip(primals, gradients)]
