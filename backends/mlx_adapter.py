"""MLX: mlx.core's convolutions under its vjp and jvp."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import mlx.core as mx
import numpy as np

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.dtypes import is_carried
from conformance.model.layouts import Layouts, spatial_letters
from conformance.worker.views import Placement

from .base.autodiff import AutodiffAdapter
from .base.calls import (
    B,
    Call,
    Name,
    W,
    X,
    padding_of_dilated_input,
    require_zero_padding,
    symmetric_padding,
)
from .base.framework import Function
from .base.refusals import require_dtype


class MlxAdapter(AutodiffAdapter):
    """Option: `device` (default cpu)."""

    title = "MLX"
    adds_bias = True
    namespace = {"mx": mx}
    refusals = (
        r"ValueError: (\[Primitive::jvp\] Not implemented for Convolution)",
        r"ValueError: \[conv\] (Can only handle groups != 1 in 1D or 2D convolutions)",
        r"ValueError: (\[Convolution::eval\] got unsupported data type)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        mx.set_default_device(getattr(mx, self.options.get("device", "cpu")))

    def found_device(self) -> str:
        mx.eval(mx.ones(1) + 1)
        return str(mx.default_device().type.name)

    def preamble(self, conv: Conv) -> list[str]:
        device = self.options.get("device", "cpu")
        return ["import mlx.core as mx", f"mx.set_default_device(getattr(mx, {device!r}))"]

    def versions(self) -> dict[str, str]:
        return {"mlx": mx.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="O*I")._replace(data=f"N{spatial_letters(conv.rank)}C")

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "MLX")
        if conv.layout == "channels_first":
            raise Unsupported("MLX convolves channels last only")

        def axes(values: tuple[int, ...]) -> Any:
            return values[0] if conv.rank == 1 else values

        common = {
            "stride": axes(conv.stride),
            "dilation": axes(conv.dilation),
            "groups": conv.groups,
        }
        before, after = zip(*conv.padding)
        symmetric = symmetric_padding(conv)
        if conv.transposed and symmetric:
            amounts, extra = symmetric
            more = {"output_padding": axes(extra)} if any(extra) else {}
            function = f"mx.conv_transpose{conv.rank}d"
            return Call(function, X, _regrouped(conv), padding=axes(amounts), **common, **more)
        if before == after:
            return Call(f"mx.conv{conv.rank}d", X, W, padding=axes(before), **common)
        common["kernel_dilation"] = common.pop("dilation")
        if not conv.transposed:
            return Call("mx.conv_general", X, W, padding=(list(before), list(after)), **common)
        common["input_dilation"] = common.pop("stride")
        padding = tuple(map(list, zip(*padding_of_dilated_input(conv))))
        return Call("mx.conv_general", X, _regrouped(conv), padding=padding, flip=True, **common)

    def bias_call(self, conv: Conv) -> Call:
        return Call("mx.add", Name("y"), B)

    def convert(self, conv: Conv, array: Array) -> Any:
        return mx.array(array, dtype=getattr(mx, conv.dtype))

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call:
        shape, strides, offset, _ = placement
        return Call("mx.as_strided", storage, shape, strides, offset)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        if is_carried(conv.dtype):
            tensor = tensor.astype(mx.float32)
        mx.eval(tensor)
        return np.array(tensor)

    def vjp(self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        return mx.vjp(function, list(primals), list(cotangents))[1]

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        return mx.jvp(function, list(primals), list(tangents))[1][0]


def _regrouped(conv: Conv) -> Call | Name:
    """MLX keeps a grouped transposed kernel as (O, *kernel, I/groups)."""
    if conv.groups == 1:
        return W
    if conv.groups < 1 or conv.in_channels % conv.groups or conv.out_channels % conv.groups:
        raise Unsupported("a grouped transposed kernel cannot be formed for MLX from these sizes")
    inputs = conv.in_channels // conv.groups
    split = Call("mx.reshape", W, (-1, *conv.kernel, conv.groups, inputs))
    return Call("mx.reshape", Call("mx.moveaxis", split, -2, 0), (-1, *conv.kernel, inputs))
