"""Keras 3 layers, differentiated by the framework that KERAS_BACKEND names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import keras
import numpy as np

from conformance import Conv, Unsupported
from conformance.model.adapter import Fault, Inexpressible
from conformance.model.geometry import formula_output, spans
from conformance.model.layouts import Layouts

from ..base import recipes
from ..base.calls import Call, padding_name, require_zero_padding
from ..base.framework import per_case
from .fusers import KerasFuser, layer_activation

if TYPE_CHECKING:
    from conformance.model.adapter import Array

    from ..base.autodiff import BatchingAdapter as Base
elif keras.backend.backend() == "torch":
    from ..torch.adapter import TorchAdapter as Base
elif keras.backend.backend() == "jax":
    from ..jax.adapter import JaxAdapter as Base
else:
    from ..tensorflow.adapter import TensorFlowAdapter as Base


class KerasAdapter(Base):
    title = "Keras"
    refusals = (
        *Base.refusals,
        r"ValueError: .*?(`strides > 1` not supported in conjunction with `dilation_rate > 1`)",
    )
    adds_bias = False
    autocast = True
    validates_shapes = False
    fuser = KerasFuser
    namespace = {**Base.namespace, "keras": keras}
    _layer: Any = None

    def preamble(self, conv: Conv) -> list[str]:
        return ["import keras", *super().preamble(conv)]

    def versions(self) -> dict[str, str]:
        return {"keras": keras.__version__, **super().versions()}

    def layouts(self, conv: Conv) -> Layouts:
        kernel = "*OI" if conv.transposed else "*IM" if self.is_depthwise_layer(conv) else "*IO"
        return Layouts.of(conv, "channels_last", kernel)

    def is_depthwise_layer(self, conv: Conv) -> bool:
        """Of the layers, only Conv1D pads causally, and it has groups."""
        whole = conv.out_channels % conv.in_channels == 0
        named = padding_name(conv, "valid", "same")
        return bool(conv.depthwise and whole and conv.rank < 3 and not conv.transposed and named)

    def channels_last(self, conv: Conv, role: str) -> bool:
        return False

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "Keras")
        if conv.transposed:
            padding, extra = _transposed_padding(conv)
        else:
            padding, extra = _padding(conv, self.is_depthwise_layer(conv)), None
        common = {
            "kernel_size": conv.kernel,
            "strides": conv.stride,
            "padding": padding,
            "dilation_rate": conv.dilation,
            "data_format": "channels_last"
            if self.layouts(conv).channels_last
            else "channels_first",
            "dtype": f"mixed_{conv.autocast}" if conv.autocast else conv.dtype,
        }
        if self.is_depthwise_layer(conv):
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
        if extra is not None:
            common["output_padding"] = extra
        return Call(f"keras.layers.Conv{conv.rank}DTranspose", conv.out_channels, **common)

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self._layer.stateless_call([w] if b is None else [w, b], [], x)[0]

    def mixed(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        y = self.under_policy(conv, x, w, b)
        if keras.backend.standardize_dtype(y.dtype) not in (conv.autocast, *self.kept_dtypes):
            raise Fault(
                "dtype", f"under its mixed policy the output is {y.dtype}, not {conv.autocast}"
            )
        return keras.ops.cast(y, "float32")

    def under_policy(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        if self.custom:
            raise Inexpressible("a convolve of one's own has no layer to take a mixed policy")
        # stateless_call leaves out the casts that calling a layer makes.
        with keras.StatelessScope(list(zip(self._layer.trainable_variables, [w, b]))):
            return self._layer(x)

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        """Also builds the layer, which must happen outside any tape or trace."""
        tensors = super().tensors(conv, roles, arrays)
        self._layer = self.built(conv, arrays[2])
        return tensors

    @per_case
    def built(self, conv: Conv, b: Array | None) -> Any:
        call = self.construction(conv, b is not None)
        # Random weights would only cost a compilation: the case's own replace them.
        weights = "depthwise" if self.is_depthwise_layer(conv) else "kernel"
        call.kwargs.update({f"{weights}_initializer": _zeros, "bias_initializer": _zeros})
        layer = call.run(keras=keras)
        layer.build(self.input_shape(conv))
        return layer

    def construction(self, conv: Conv, bias: bool) -> Call:
        call, activation = self.call(conv.bare), layer_activation(conv)
        call.kwargs.update({"use_bias": bias}, **({"activation": activation} if activation else {}))
        return call

    def input_shape(self, conv: Conv) -> tuple[int, ...]:
        return self.layouts(conv).shape("input", conv.bare.shape("input"))

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self._layer.compute_output_shape(tuple(x.shape))

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        call = self.construction(conv, bias)
        weights = "[w, b]" if bias else "[w]"
        return {
            "layer": f"layer = {call}\nlayer.build({self.input_shape(conv)})",
            "convolve": recipes.function(
                "convolve(x, w, b)", f"return layer.stateless_call({weights}, [], x)[0]"
            ),
            "under_policy": recipes.function(
                "under_policy(x, w, b)",
                "with keras.StatelessScope(list(zip(layer.trainable_variables, [w, b]))):",
                "    return layer(x)",
            ),
            "static_shape": recipes.function(
                "static_shape(x, w, b)", "return layer.compute_output_shape(tuple(x.shape))"
            ),
        }


def _zeros(shape: Sequence[int], dtype: str) -> Any:
    return keras.ops.convert_to_tensor(np.zeros(shape, np.float32), dtype)


def _padding(conv: Conv, is_depthwise: bool) -> str:
    name = padding_name(conv, "valid", "same", *["causal"] * (conv.rank == 1 and not is_depthwise))
    if name is None:
        raise Unsupported("Keras layers pad by name only: valid, same, and causal in Conv1D")
    return name


def _transposed_padding(conv: Conv) -> tuple[str, tuple[int, ...] | None]:
    """A name and an output padding, which Keras adds to a size that depends on the name."""
    if conv.padding_name == "same":
        return "same", None
    starts = [before for before, _ in conv.padding]
    axes = list(zip(conv.input, conv.stride, spans(conv), formula_output(conv)))
    extra = tuple(size - (n - 1) * s - k for n, s, k, size in axes)
    within = all(0 <= more < stride for more, stride in zip(extra, conv.stride))
    if conv.padding_name == "valid" or (within and not any(starts)):
        # Left to itself, "valid" pads the output up to input * stride.
        return "valid", None if extra == tuple(max(s - k, 0) for _, s, k, _ in axes) else extra
    if padding_name(conv, "same"):
        return "same", None
    # With an output padding, "same" gives (input - 1) * stride + span % 2 + output_padding.
    extra = tuple(size - (n - 1) * s - k % 2 for n, s, k, size in axes)
    for before, more, (_, s, k, _) in zip(starts, extra, axes):
        if not (0 <= more < s and more + k % 2 and before == max(k - k % 2 - more, 0) // 2):
            raise Unsupported("Keras's transposed layers crop by name only: valid and same")
    return "same", extra
