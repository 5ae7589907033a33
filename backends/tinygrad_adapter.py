"""tinygrad: Tensor.conv2d and conv_transpose2d, which take any rank. Its CPU device needs clang."""

from __future__ import annotations

import contextlib
import subprocess
from importlib import metadata
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
from tinygrad import Tensor, dtypes

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.layouts import Layouts
from conformance.worker.views import Placement

from .base.autodiff import AutodiffAdapter
from .base.calls import B, Call, Name, W, X, require_zero_padding
from .base.framework import Function
from .base.refusals import require_dtype


class TinygradAdapter(AutodiffAdapter):
    """Option: `device` (default cpu)."""

    title = "tinygrad"
    namespace = {"Tensor": Tensor}
    forward_mode = None

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.device = self.options.get("device", "cpu").upper()
        try:
            (Tensor([1.0], device=self.device) + 1).numpy()
        except FileNotFoundError as error:
            raise Unsupported(f"tinygrad needs {error.filename} on the PATH") from None

    @contextlib.contextmanager
    def refusing(self, conv: Conv, operation: str) -> Iterator[None]:
        """On x86-64, clang 14 lacks the type __bf16 and clang 16 cannot convert to it."""
        try:
            with super().refusing(conv, operation):
                yield
        except subprocess.CalledProcessError as error:
            probe = [error.cmd[0], "-fsyntax-only", "-x", "c", "-"]
            needed = conv.dtype == "bfloat16" and self.device == "CPU"
            if needed and subprocess.run(probe, input=b"__bf16 x = (__bf16)1.0f;").returncode:
                raise Unsupported(f"{probe[0]} lacks __bf16; set CC to a later clang") from None
            raise

    def found_device(self) -> str:
        return str(Tensor([1.0], device=self.device).device).lower()

    def preamble(self, conv: Conv) -> list[str]:
        return ["from tinygrad import Tensor, dtypes"]

    def versions(self) -> dict[str, str]:
        return {"tinygrad": metadata.version("tinygrad")}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native")

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "tinygrad's convolution")
        if conv.layout == "channels_last":
            raise Unsupported("tinygrad convolves channels first only")
        # The last axis comes first, as in torch.nn.functional.pad.
        padding = tuple(amount for amounts in reversed(conv.padding) for amount in amounts)
        common = {
            "groups": conv.groups,
            "stride": conv.stride,
            "dilation": conv.dilation,
            "padding": padding,
        }
        if conv.transposed:
            return Call(
                "Tensor.conv_transpose2d", X, W, B, output_padding=conv.output_padding, **common
            )
        return Call("Tensor.conv2d", X, W, B, **common)

    def convert(self, conv: Conv, array: Array) -> Any:
        return Tensor(array, device=self.device).cast(getattr(dtypes, conv.dtype)).realize()

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call:
        """tinygrad has no as_strided. So the storage is cut into a block with one axis for each
        stride, from the longest to 1, of which the view is a corner."""
        shape, strides, offset, size = placement
        moving = [axis for axis in range(len(shape)) if strides[axis] and shape[axis] > 1]
        order = sorted(moving, key=lambda axis: -strides[axis])
        steps = [strides[axis] for axis in order] + [1]
        length = shape[order[0]] * steps[0] if order else 1
        block = [outer // inner for outer, inner in zip([length, *steps], steps)]
        sizes = [shape[axis] for axis in order]
        view = Call("Tensor.pad", storage, ((-offset, offset + length - size),))
        view = Call("Tensor.reshape", view, block)
        view = Call("Tensor.shrink", view, [(0, n) for n in [*sizes, 1]])
        view = Call("Tensor.permute", view, [*map(order.index, moving), len(order)])
        narrow = [n if axis in moving else 1 for axis, n in enumerate(shape)]
        return Call("Tensor.expand", Call("Tensor.reshape", view, narrow), shape)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        return np.asarray(tensor.numpy())

    def vjp(self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        parts = [
            output.gradient(*primals, gradient=cotangent)
            for output, cotangent in zip(function(*primals), cotangents)
        ]
        return [sum(found[1:], found[0]) for found in zip(*parts)]
