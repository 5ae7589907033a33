"""TensorFlow through tf.nn.convolution, under XLA, and through the raw ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from conformance import Conv, Unsupported
from conformance.model.adapter import NotChecked
from conformance.model.layouts import Layouts

from ..base import recipes
from ..base.autodiff import BatchingAdapter
from ..base.calls import DY, B, Call, Name, W, X, padding_name
from ..base.framework import Function
from .adapter import TensorFlowAdapter


class TensorFlowConvolutionAdapter(TensorFlowAdapter):
    """tf.nn.convolution, which turns a dilation into a batch, and tf.nn.conv_transpose."""

    refusals = (
        *TensorFlowAdapter.refusals,
        r"ValueError: (`?strides > 1`? not supported in conjunction with `?dilation_rate > 1`?)",
    )

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, "channels_last", "*OI" if conv.transposed else "*IO")

    def call(self, conv: Conv) -> Call:
        common = self.arguments(conv)
        common.update(strides=list(conv.stride), dilations=list(conv.dilation))
        if not isinstance(common["padding"], str):
            name = padding_name(conv, "valid", "same")
            if not name and not conv.transposed:
                raise Unsupported("tf.nn.convolution pads by name only")
            common["padding"] = name.upper() if name else common["padding"]
        if not conv.transposed:
            return Call("tf.nn.convolution", X, W, **common)
        shape = self.layouts(conv).shape("output", conv.shape("output"))
        return Call("tf.nn.conv_transpose", X, W, list(shape), **common)


class TensorFlowXlaAdapter(TensorFlowAdapter):
    """With `jit_compile=True`, a function that XLA cannot compile raises; it never falls back."""

    # Every step is a tf.function already.
    function = BatchingAdapter.function

    def compiled(self, conv: Conv, function: Function) -> Any:
        def traced(*tensors: Any) -> Sequence[Any]:
            if tf.executing_eagerly():
                raise NotChecked("tf.function ran eagerly, so nothing compiled was checked")
            return function(*tensors)

        return tf.function(traced, jit_compile=True, autograph=False)

    def remark(self, conv: Conv) -> str:
        return ", under XLA"


class TensorFlowRawOpsAdapter(TensorFlowAdapter):
    """The raw ops called directly. Second order uses their registered gradients."""

    refusals = (
        *TensorFlowAdapter.refusals,
        r"Depthwise.*(Current kernel implementation does not support dilations)",
    )

    def raw_calls(self, conv: Conv) -> dict[str, Call]:
        if conv.rank == 1:
            raise Unsupported("TensorFlow has no raw 1-D convolution")
        common, layouts = self.arguments(conv), self.layouts(conv)
        if not isinstance(common["padding"], str):
            common["explicit_paddings"] = [n for amounts in common["padding"] for n in amounts]
            common["padding"] = "EXPLICIT"
        depthwise = "M" in layouts.kernel
        op = "tf.raw_ops." + ("DepthwiseConv2dNative" if depthwise else f"Conv{conv.rank}D")
        version = "V2" if conv.rank == 3 else ""
        # A transposed convolution is the input gradient of a plain one from its output's shape.
        wide, narrow = (DY, X) if conv.transposed else (X, DY)
        wide_shape = list(
            layouts.shape("input", conv.shape("output" if conv.transposed else "input"))
        )
        plain = Call(op, input=wide, filter=W, **common)
        spread = Call(
            f"{op}BackpropInput{version}",
            input_sizes=wide_shape,
            filter=W,
            out_backprop=narrow,
            **common,
        )
        data_format = "NHWC" if layouts.channels_last else "NCHW"
        return {
            "forward": spread if conv.transposed else plain,
            "bias": Call("tf.raw_ops.BiasAdd", value=Name("y"), bias=B, data_format=data_format),
            "input gradient": plain if conv.transposed else spread,
            "kernel gradient": Call(
                f"{op}BackpropFilter{version}",
                input=wide,
                filter_sizes=Call("tf.shape", W),
                out_backprop=narrow,
                **common,
            ),
            "bias gradient": Call(
                "tf.raw_ops.BiasAddGrad", out_backprop=DY, data_format=data_format
            ),
        }

    def call(self, conv: Conv) -> Call:
        return self.raw_calls(conv)["forward"]

    def bias_call(self, conv: Conv) -> Call:
        return self.raw_calls(conv)["bias"]

    def gradient_calls(self, conv: Conv) -> list[Call]:
        calls = self.raw_calls(conv)
        return [calls[f"{role} gradient"] for role in conv.wrt]

    def calls(self, conv: Conv) -> list[Call]:
        return [self.call(conv), *self.gradient_calls(conv)]

    def pullback(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        return [call.run(tf=tf, x=x, w=w, dy=dy) for call in self.gradient_calls(conv)]

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        direct = recipes.function("pullback(x, w, b, dy)", f"return {self.gradient_calls(conv)}")
        return {**super().written_out(conv, bias), "pullback": direct}
