"""Keras 3 layers, differentiated by the framework that KERAS_BACKEND names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import keras
import numpy as np

from conformance import Conv, Unsupported
from conformance.geometry import spans
from conformance.layouts import Layouts, reorder

from .calls import Call, Description, padding_name, require_contiguous, require_zero_padding

if TYPE_CHECKING:
    from conformance.adapter import Array

    from .autodiff import AutodiffAdapter as Base
elif keras.backend.backend() == "torch":
    from .torch_adapter import TorchAdapter as Base
elif keras.backend.backend() == "jax":
    from .jax_adapter import JaxAdapter as Base
else:
    from .tensorflow_adapter import TensorFlowAdapter as Base


class KerasAdapter(Base):
    refusals = (
        *Base.refusals,
        r"ValueError: .*?(`strides > 1` not supported in conjunction with `dilation_rate > 1`)",
    )
    broadcasts_bias = False
    _built: tuple[Any, Any] = (None, None)

    def versions(self) -> dict[str, str]:
        return {"keras": keras.__version__, **super().versions()}

    def layouts(self, conv: Conv) -> Layouts:
        kernel = "*OI" if conv.transposed else "*IM" if _depthwise_layer(conv) else "*IO"
        return Layouts.of(conv, "channels_last", kernel)

    def channels_last(self, conv: Conv, role: str) -> bool:
        """Keras tensors are plain row-major arrays on PyTorch too."""
        return False

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "Keras")
        require_contiguous(conv, "Keras")
        causal = conv.rank == 1 and not conv.transposed and not _depthwise_layer(conv)
        padding = padding_name(conv, "valid", "same", *["causal"] * causal)
        if padding is None:
            raise Unsupported("Keras layers pad by name only: valid, same, and causal in Conv1D")
        common = {
            "kernel_size": conv.kernel,
            "strides": conv.stride,
            "padding": padding,
            "dilation_rate": conv.dilation,
            "data_format": "channels_last"
            if self.layouts(conv).channels_last
            else "channels_first",
            "dtype": conv.dtype,
        }
        if _depthwise_layer(conv):
            multiplier = conv.out_channels // conv.in_channels
            return Call(
                f"keras.layers.DepthwiseConv{conv.rank}D", depth_multiplier=multiplier, **common
            )
        if not conv.transposed:
            return Call(
                f"keras.layers.Conv{conv.rank}D", conv.out_channels, groups=conv.groups, **common
            )
        if conv.groups != 1:
            raise Unsupported("Keras has no grouped transposed layer")
        # Left to itself, Keras's "valid" pads the output up to input * stride.
        implied = tuple(max(s - k, 0) for s, k in zip(conv.stride, spans(conv)))
        if padding == "valid" and conv.output_padding != implied:
            common["output_padding"] = conv.output_padding
        return Call(f"keras.layers.Conv{conv.rank}DTranspose", conv.out_channels, **common)

    def calls(self, conv: Conv) -> dict[str, Call]:
        return {"forward": self.call(conv)}

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        weights = [w] if b is None else [w, b]
        return self._built[1].stateless_call(weights, [], x)[0]

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        """Also builds the layer, which must happen outside any tape or trace."""
        tensors, bias = super().tensors(conv, roles, arrays), arrays[2] is not None
        if self._built[0] != (conv, bias):
            call = self.call(conv)
            call.kwargs["use_bias"] = bias
            # Random weights would only cost a compilation: the case's own replace them.
            call.kwargs[
                "depthwise_initializer" if _depthwise_layer(conv) else "kernel_initializer"
            ] = _zeros
            call.kwargs["bias_initializer"] = _zeros
            layer = call.run(keras=keras)
            layer.build(tuple(tensors[0].shape))
            self._built = (conv, bias), layer
        return tensors

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        layouts = self.layouts(conv)
        shape = (
            self.call(conv).run(keras=keras).compute_output_shape(layouts.shape("input", x.shape))
        )
        return reorder(shape, layouts.data, layouts.canonical("output"))

    def describe(self, conv: Conv) -> Description | str:
        return Description(self.script, self.layouts(conv), self.calls(conv), {"keras": True})


def _zeros(shape: Sequence[int], dtype: str) -> Any:
    return keras.ops.convert_to_tensor(np.zeros(shape, np.float32), dtype)


def _depthwise_layer(conv: Conv) -> bool:
    whole = conv.out_channels % conv.in_channels == 0
    return conv.depthwise and whole and conv.rank < 3 and not conv.transposed
