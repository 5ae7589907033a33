"""TensorFlow: tf.nn under a gradient tape."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from typing import Any, ClassVar, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.geometry import formula_output, without_negative_ends
from conformance.model.layouts import Layouts
from conformance.model.outer import Outer
from conformance.model.usages import APART, INTERLEAVED, TRACED, TWICE, UPDATED
from conformance.worker.guards import Guard
from conformance.worker.service import arena_of
from conformance.worker.views import Placement

from ..base.autodiff import BatchingAdapter, Linearized, is_mapped
from ..base.calls import (
    B,
    Call,
    Name,
    W,
    X,
    padding_name,
    require_zero_padding,
)
from ..base.devices import in_worker
from ..base.framework import Function, per_case
from ..base.fusers import Fuser
from ..base.refusals import note_unconnected, require_dtype
from ..base.usages import Tensors
from .fusers import TensorFlowFuser


def _uses_onednn() -> bool:
    """No public function tells, and the switch's default depends on the build and processor."""
    try:
        from tensorflow.python.util import _pywrap_util_port
    except ImportError:
        return False
    return bool(_pywrap_util_port.IsMklEnabled())


class TensorFlowAdapter(BatchingAdapter):
    """Option: `device` (default cpu). oneDNN is switched by TF_ENABLE_ONEDNN_OPTS."""

    title = "TensorFlow"
    underneath = ("tensorflow-onednn" if _uses_onednn() else "tensorflow",)
    adds_bias = True
    namespace = {"tf": tf}
    fuser: ClassVar[type[Fuser]] = TensorFlowFuser
    usages: tuple[str, ...] = (APART, INTERLEAVED, TWICE, UPDATED, TRACED)
    refusals: tuple[str, ...] = (
        r"(The Conv2D op currently only supports the NHWC tensor format on the CPU)",
        r"(Depthwise convolution on CPU is only supported for NHWC format)",
        r"(Generic conv implementation (only supports NHWC|does not support grouped convolutions))",
        # Old releases have no bfloat16 kernel and no groups on the CPU.
        r"NotFoundError: (Could not find device for node): .*?\[T=DT_BFLOAT16",
        r"(No OpKernel was registered to support Op '\w+') .*?T=DT_BFLOAT16",
        r"(The Conv2D op currently does not support grouped convolutions on the CPU)",
        # TensorFlow raises these limits as InvalidArgumentError.
        r"(Conv2DCustomBackprop\w+ only supports NHWC)",
        r"(CPU implementation of Conv3D currently only supports (the NHWC|dilated rates of 1))",
        r"(Conv3DBackprop\w+ only supports NDHWC on the CPU)",
        r"(Current implementation only supports equal length strides)",
        r"(Gradients for grouped convolutions are not supported on CPU)",
        r"(CPU implementations? do(es)? not yet support dilation rates larger than 1)",
    )
    no_rule = (
        r"LookupError: .*?((gradient registry has no entry|No gradient defined) for\S* \S+)",
    )
    # vectorized_map traces its function, which an op that reads values cannot bear.
    unmappable = (
        r"('\w*Tensor' object has no attribute 'numpy')",
        r"(Cannot convert a symbolic tf.Tensor)",
        r"(Using a symbolic `tf.Tensor` as a Python `bool` is not allowed)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        if not in_worker():
            return
        if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" and not _uses_onednn():
            raise Unsupported(f"this build of tensorflow {tf.__version__} does not use oneDNN")
        # Or it would take the whole card.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        """TF32 is on by default."""
        switches = tf.config.experimental
        before = switches.tensor_float_32_execution_enabled()
        switches.enable_tensor_float_32_execution(False)
        try:
            yield
        finally:
            switches.enable_tensor_float_32_execution(before)

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        # These CPU kernels know no groups, and take them for mismatched channels.
        # Once the graph optimiser has fused one, the message names only our function.
        op = "[Cc]onv3[Dd]" + r"|__inference_fused_\d" * (conv.rank == 3)
        no_groups = (
            rf"(?=.*(?:{op})).*(input and filter(_sizes)? must have the same (depth|number))",
            r"(Number of channels in filter).*Conv3D",
            r"(Computed input depth) \d+ doesn't match.*(Conv2DBackpropInput|conv\dd_transpose)",
            r"(filter_size does not have enough elements).*Conv2DBackpropFilter",
        )
        refusals = super().refusals_for(conv, operation)
        return refusals + no_groups if conv.groups > 1 else refusals

    @property
    def place(self) -> str:
        return str(self.options.get("device", "cpu"))

    def found_device(self) -> str:
        with tf.device(self.place):
            return self.required_device(tf.ones([1]) + 1)

    def required_device(self, tensor: Any) -> str:
        """TensorFlow falls back to the CPU without a word, for a device and for a single op."""
        kind = str(tf.DeviceSpec.from_string(tensor.device).device_type).lower()
        if kind not in self.place.lower():
            raise Unsupported(
                f"the device {self.place} was asked for, but results lie on the {kind}"
            )
        return kind

    def preamble(self, conv: Conv) -> list[str]:
        switch = "tf.config.experimental.enable_tensor_float_32_execution(False)"
        return ["import tensorflow as tf", *[switch] * ("cpu" not in self.place.lower())]

    def versions(self) -> dict[str, str]:
        return {"tensorflow": tf.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        kernel = "*OI" if conv.transposed else "*IM" if _depthwise_op(conv) else "*IO"
        return Layouts.of(conv, "channels_last", kernel)

    def call(self, conv: Conv) -> Call:
        common = self.arguments(conv)
        if conv.transposed:
            shape = self.layouts(conv).shape("output", conv.shape("output"))
            return Call(f"tf.nn.conv{conv.rank}d_transpose", X, W, list(shape), **common)
        if _depthwise_op(conv):
            return Call(
                "tf.nn.depthwise_conv2d", X, W, **{**common, "dilations": list(conv.dilation)}
            )
        if conv.rank == 1:
            common["stride"] = common.pop("strides")
        return Call(f"tf.nn.conv{conv.rank}d", X, W, **common)

    def arguments(self, conv: Conv) -> dict[str, Any]:
        require_zero_padding(conv, "TensorFlow")
        layouts, padding = self.layouts(conv), _padding(conv)
        if not isinstance(padding, str):
            padding = list(layouts.shape("input", [[0, 0], [0, 0], *padding]))  # type: ignore[list-item]
        return {
            "strides": list(layouts.shape("input", (1, 1, *conv.stride))),
            "padding": padding.upper() if isinstance(padding, str) else padding,
            "data_format": layouts.data,
            "dilations": list(layouts.shape("input", (1, 1, *conv.dilation))),
        }

    def bias_call(self, conv: Conv) -> Call | None:
        data_format = "NHWC" if self.layouts(conv).channels_last else "NCHW"
        return Call("tf.nn.bias_add", Name("y"), B, data_format=data_format)

    def tensor(self, conv: Conv, role: str, array: Array | Outer) -> Any:
        if role == "kernel" and "M" not in self.layouts(conv).kernel:
            channels = conv.out_channels if conv.transposed else conv.in_channels
            groups, rest = divmod(channels, array.shape[-2])
            if groups != conv.groups and not rest:
                raise Unsupported("TensorFlow infers the groups from the shapes")
        return super().tensor(conv, role, array)

    def convert(self, conv: Conv, array: Array) -> Any:
        return tf.constant(array.astype(getattr(tf, conv.dtype).as_numpy_dtype))

    def guarded(self, conv: Conv, role: str, array: Array, placement: Placement) -> Any:
        typed = array.astype(getattr(tf, conv.dtype).as_numpy_dtype, copy=False)
        if "cpu" in self.place.lower() and hasattr(typed, "__dlpack__"):
            return _lent(arena_of(self).place(role, typed, placement))
        return self.in_own_memory(role, typed, placement.with_bands())

    def in_own_memory(self, role: str, array: Array, banded: Placement) -> Any:
        """A reshape shares a tensor's buffer. So does a slice, if both its ends are aligned to 64
        bytes; any other is copied, and loses its bands."""
        arena = arena_of(self)
        with tf.device(self.place):
            storage = tf.constant(arena.filled(role, array, banded))
            tensor = tf.reshape(tf.slice(storage, [banded.offset], [array.size]), array.shape)

        def bits(part: slice) -> Array:
            return np.asarray(storage)[part].view(f"i{array.itemsize}")

        arena.watch(Guard(f"the {role}", banded, arena.pattern(role, array.dtype.name), bits))
        return tensor

    @property
    def _shares_guards(self) -> bool:
        return "cpu" in self.place.lower() and hasattr(np.ndarray, "__dlpack__")

    def from_outer(self, conv: Conv, role: str, outer: Outer, placement: Placement) -> Any:
        array = arena_of(self).place(role, outer, placement, getattr(tf, conv.dtype).as_numpy_dtype)
        return _lent(array) if hasattr(array, "__dlpack__") else tf.constant(array)

    def uncopied(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, tensor.dtype.name)
        return np.asarray(tensor)

    @per_case
    def function(self, conv: Conv, name: str) -> Any:
        """`vectorized_map` always builds a graph. Inside a tf.function, all draws share one.
        A user's op is left to it, as that op may need AutoGraph, which is slow on our code."""
        step = super().function(conv, name)
        return tf.function(step, autograph=False) if is_mapped(name) and not self.custom else step

    def execute(self, conv: Conv, function: Function, tensors: list[Any]) -> Sequence[Any]:
        with tf.device(self.place):
            return function(*tensors)

    def require_placed(self, results: Sequence[Any]) -> None:
        for tensor in results:
            self.required_device(tensor)

    def vjp(self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(primals)
            outputs = function(*primals)
        found = tape.gradient(list(outputs), primals, list(cotangents))
        note_unconnected(self, found)
        return [tf.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

    def linearized(self, function: Function, primals: Sequence[Any]) -> Linearized:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(primals)
            outputs = function(*primals)

        def pull(cotangents: Sequence[Any], again: bool) -> list[Any]:
            with tf.device(self.place):
                found = tape.gradient(list(outputs), primals, list(cotangents))
            return [tf.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

        return outputs, pull

    def traced(self, conv: Conv, step: Function, tensors: Tensors) -> Sequence[Any]:
        """An op need not bear tracing, or unknown sizes, if it says so by raising."""
        given = {role: tensor for role, tensor in tensors.items() if tensor is not None}

        def described(role: str) -> Any:
            axes = zip(self.layouts(conv).letters(role), given[role].shape)
            return tf.TensorSpec([None if a in "NDHW" else n for a, n in axes], given[role].dtype)

        def function(named: Tensors) -> Sequence[Any]:
            return step(*(named.get(role) for role in tensors))

        weights = ("kernel", "bias", "norm")
        specs = {
            r: tf.TensorSpec.from_tensor(given[r]) if r in weights else described(r) for r in given
        }
        try:
            graph = tf.function(function, autograph=False).get_concrete_function(specs)
        except Exception as error:
            raise Unsupported(f"it cannot be traced with unknown sizes: {error}") from None
        return self.execute(conv, graph, [given])

    def _introduction(self) -> dict[str, Any]:
        """A built-in backend is eager unless it says otherwise, so only a user's op is traced."""
        found = super()._introduction()
        return {**found, "usages": [u for u in found["usages"] if self.custom or u != TRACED]}

    def negated(self, weight: Any) -> Any:
        with tf.device(self.place):
            variable = weight if isinstance(weight, tf.Variable) else tf.Variable(weight)
        variable.assign(-variable)
        return variable

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
            y = function(*primals)[0]
        return accumulator.jvp(y, unconnected_gradients="zero")

    def lacks_rule(self, operation: str, function: Function, primals: Sequence[Any]) -> list[bool]:
        """TensorFlow gets forward mode, too, by differentiating the gradients by the cotangent."""

        def gradients(dy: Any) -> Any:
            return self.vjp(function, primals, [dy])

        dy = tf.ones_like(function(*primals)[0])
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(dy)
            first = gradients(dy)
        try:
            second = [tape.gradient(gradient, dy) for gradient in first]
        except (ValueError, tf.errors.InvalidArgumentError):
            # tf.py_function gives a scalar 0 where it has no gradient, and later ops trip on it.
            graph = tf.function(gradients, autograph=False).get_concrete_function(dy).graph
            return [any(op.type == "EagerPyFunc" for op in graph.get_operations())] * len(primals)
        if any(found is not None and found.shape != dy.shape for found in second):
            return [True] * len(primals)
        return [found is None for found in second]

    def vmap(self, function: Function, stacks: Sequence[Any]) -> Any:
        # Old releases always warn where they fall back to a loop.
        quiet = {"warn": False} if "warn" in tf.vectorized_map.__code__.co_varnames else {}
        return tf.vectorized_map(lambda members: function(*members), stacks, **quiet)

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        return None if self.custom else super().output_shape(conv, x, w, b)

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        with tf.Graph().as_default():
            unknown = [
                t if t is None else tf.compat.v1.placeholder(t.dtype, t.shape) for t in (x, w, b)
            ]
            shape = self.convolve(conv, *unknown).shape
        return None if shape.rank is None else shape.as_list()


def _lent(array: Array) -> Any:
    """A tensor in the array's own memory. NumPy's DLPack has no bfloat16, so integers are lent."""
    bits = tf.experimental.dlpack.from_dlpack(array.view(f"i{array.itemsize}").__dlpack__())
    with tf.device(bits.device):
        return tf.bitcast(bits, tf.as_dtype(array.dtype))


def _padding(conv: Conv) -> Any:
    """A name, or [before, after] for each axis."""
    name, amounts = padding_name(conv, "valid", "same"), without_negative_ends(conv).padding
    if conv.transposed and not name:
        # The padding is that of the plain convolution from the output's shape back to the input's.
        sizes: dict[str, Any] = {"input": conv.output, "output": conv.input}
        plain = replace(conv, transposed=False, output_padding=(0,) * conv.rank, **sizes)
        if formula_output(replace(plain, padding=amounts)) == conv.input:
            name = padding_name(replace(plain, padding=amounts, padding_name=None), "valid", "same")
    negative = min(map(min, amounts)) < 0
    if name and (conv.padding_name or conv.rank != 2 or negative):
        return name
    if conv.rank != 2:
        raise Unsupported("TensorFlow has explicit padding in 2-D only")
    if negative:
        raise Unsupported("TensorFlow's explicit padding cannot be negative")
    return [list(pair) for pair in amounts]


def _depthwise_op(conv: Conv) -> bool:
    whole = conv.out_channels % conv.in_channels == 0
    return conv.depthwise and whole and conv.rank == 2 and not conv.transposed
