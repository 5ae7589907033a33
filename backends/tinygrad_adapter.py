"""tinygrad: Tensor.conv2d and conv_transpose2d, which take any rank. Its CPU device needs clang."""

from __future__ import annotations

import contextlib
import subprocess
from importlib import metadata
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from tinygrad import Tensor, dtypes

from conformance import Conv, Unsupported
from conformance.layouts import Layouts
from conformance.worker.views import strided

from .autodiff import AutodiffAdapter, Function, require_dtype
from .calls import B, Call, W, X, require_zero_padding

if TYPE_CHECKING:
    from conformance.adapter import Array


class TinygradAdapter(AutodiffAdapter):
    """Option: `device` (default cpu)."""

    script = "tinygrad"
    namespace = {"Tensor": Tensor}
    forward_mode = None  # type: ignore[assignment]

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.device = self.options.get("device", "cpu").upper()
        try:
            (Tensor([1.0], device=self.device) + 1).numpy()
        except FileNotFoundError as error:
            raise Unsupported(f"tinygrad needs {error.filename} on the PATH") from None

    @contextlib.contextmanager
    def refusing(self, conv: Conv, method: str) -> Iterator[None]:
        """On x86-64, clang 14 lacks the type __bf16 and clang 16 cannot convert to it."""
        try:
            with super().refusing(conv, method):
                yield
        except subprocess.CalledProcessError as error:
            probe = [error.cmd[0], "-fsyntax-only", "-x", "c", "-"]
            needed = conv.dtype == "bfloat16" and self.device == "CPU"
            if needed and subprocess.run(probe, input=b"__bf16 x = (__bf16)1.0f;").returncode:
                raise Unsupported(f"{probe[0]} lacks __bf16; set CC to a later clang") from None
            raise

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

    def tensor(self, conv: Conv, role: str, array: Array) -> Any:
        def convert(storage: Array) -> Any:
            return Tensor(storage, device=self.device).cast(getattr(dtypes, conv.dtype)).realize()

        view = conv.memory.get(role, "contiguous")
        return strided(view, array, convert, Tensor.transpose, Tensor.expand)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        array: Array = tensor.numpy()
        return array

    def vjp(self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        parts = [
            output.gradient(*primals, gradient=cotangent)
            for output, cotangent in zip(function(*primals), cotangents)
        ]
        return [sum(gradients[1:], gradients[0]) for gradients in zip(*parts)]
