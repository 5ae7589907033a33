"""Sees TensorFlow's convolutions where `tf.nn`, its gradients and `tf.raw_ops` make their ops."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.ops import gen_nn_ops

from conformance.capture.hooks import Source, Unstatable, Watcher, with_same_named
from conformance.capture.hooks.callers import calling_function, frames_of
from conformance.model.geometry import named_padding, span

# Each op's function, its name in tf.raw_ops, and the check of what it computes.
_OPS = (
    ("conv2d", "Conv2D", "output"),
    ("conv3d", "Conv3D", "output"),
    ("depthwise_conv2d_native", "DepthwiseConv2dNative", "output"),
    ("conv2d_backprop_input", "Conv2DBackpropInput", "grad_input"),
    ("conv3d_backprop_input_v2", "Conv3DBackpropInputV2", "grad_input"),
    ("depthwise_conv2d_native_backprop_input", "DepthwiseConv2dNativeBackpropInput", "grad_input"),
    ("conv2d_backprop_filter", "Conv2DBackpropFilter", "grad_kernel"),
    ("conv3d_backprop_filter_v2", "Conv3DBackpropFilterV2", "grad_kernel"),
    (
        "depthwise_conv2d_native_backprop_filter",
        "DepthwiseConv2dNativeBackpropFilter",
        "grad_kernel",
    ),
)
_PER_AXIS = ("input", "kernel", "stride", "dilation", "padding")


def watch_kernels(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    for function, raw_name, check in _OPS:
        watched = _watched(watcher, getattr(gen_nn_ops, function), check)
        stack.enter_context(mock.patch.object(gen_nn_ops, function, watched))
        stack.enter_context(mock.patch.object(tf.raw_ops, raw_name, watched))


def watch_program(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    """A graph that was traced or loaded earlier makes no ops when it runs, so it is named."""
    from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction

    run, build = ConcreteFunction._call_flat, ConcreteFunction.__init__
    settled: weakref.WeakSet[Any] = weakref.WeakSet()

    def built(function: Any, *arguments: Any, **keywords: Any) -> None:
        build(function, *arguments, **keywords)
        if "load_function_def_library" not in frames_of("tensorflow"):
            settled.add(function)

    def running(function: Any, *arguments: Any, **keywords: Any) -> Any:
        if function not in settled:
            settled.add(function)
            graph = function.graph.as_graph_def()
            nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
            if any(node.op == raw_name for node in nodes for _, raw_name, _ in _OPS):
                watcher.cannot_see(
                    f"{function.graph.name}, a graph that was traced or loaded before"
                )
        return run(function, *arguments, **keywords)

    stack.enter_context(mock.patch.object(ConcreteFunction, "__init__", built))
    stack.enter_context(mock.patch.object(ConcreteFunction, "_call_flat", running))


def _watched(watcher: Watcher, real: Callable[..., Any], check: str) -> Callable[..., Any]:
    signature, depthwise = inspect.signature(real), "depthwise" in real.__name__

    @functools.wraps(real)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        given, running = dict(bound.arguments), frames_of("tensorflow")
        watcher.computing(lambda: _keys(given, depthwise), [check])
        result = real(*arguments, **keywords)
        differentiating = any(f.f_globals["__name__"].endswith("nn_grad") for f in running.values())
        if check != "grad_kernel" and not differentiating:
            name = calling_function("tensorflow")
            watcher.called(
                name, lambda: _as_written(given, depthwise, running), Source("tensorflow")
            )
        return result

    return watched


def _keys(given: dict[str, Any], depthwise: bool) -> dict[str, Any]:
    """The plain convolution that the op computes, or computes a gradient of."""
    last = _text(given["data_format"] or "NHWC").endswith("C")
    batch, channels, size = _split(_shape(given, "input"), last)
    *kernel, inner, outer = _shape(given, "filter")
    padding: Any = _text(given["padding"]).lower()
    if padding == "explicit":
        flat = list(given["explicit_paddings"])
        padding = _split([flat[n : n + 2] for n in range(0, len(flat), 2)], last)[2]
    return {
        "op": "conv",
        "batch": batch,
        "in_channels": channels,
        "out_channels": inner * outer if depthwise else outer,
        "groups": channels if depthwise else channels // inner,
        "input": size,
        "kernel": kernel,
        "stride": _split(given["strides"], last)[2],
        "dilation": _split(given["dilations"] or [1] * (len(size) + 2), last)[2],
        "padding": padding,
        "dtype": tf.convert_to_tensor(given.get("filter", given.get("input"))).dtype.name,
        "layout": "channels_last" if last else "channels_first",
    }


def _as_written(given: dict[str, Any], depthwise: bool, running: dict[str, Any]) -> dict[str, Any]:
    """`tf.nn` makes a transposed convolution of an input gradient, a 1-D one of a 2-D one, and a
    dilation of a larger batch."""
    if "atrous_conv2d_transpose" in running:
        raise Unstatable("atrous_conv2d_transpose hides its dilation")
    keys = _keys(given, depthwise)
    last = keys["layout"] == "channels_last"
    if "out_backprop" in given:
        keys = _transposed(keys, _split(_shape(given, "out_backprop"), last)[2])
    if any(name.lstrip("_").startswith("conv1d") for name in running):
        keys |= {key: keys[key][1:] for key in _PER_AXIS if isinstance(keys[key], list)}
    if frame := running.get("_with_space_to_batch_call"):
        local = frame.f_locals
        keys["batch"], _, keys["input"] = _split(_shape(local, "inp"), last)
        keys["dilation"] = _constant(local["self"].dilation_rate)
        keys["padding"] = _constant(local["base_paddings"])
    return with_same_named(keys)


def _transposed(plain: dict[str, Any], size: list[int]) -> dict[str, Any]:
    axes = list(
        zip(plain["input"], plain["kernel"], plain["dilation"], plain["stride"], strict=True)
    )
    padding = plain["padding"]
    if isinstance(padding, str):
        padding = [named_padding(padding, False, n, span(k, d), s) for n, k, d, s in axes]
    cropped = [
        [before, (n - 1) * s + span(k, d) - before - wide]
        for n, (wide, k, d, s), (before, _) in zip(size, axes, padding, strict=True)
    ]
    channels = {"in_channels": plain["out_channels"], "out_channels": plain["in_channels"]}
    return plain | channels | {"op": "conv_transpose", "input": size, "padding": cropped}


def _shape(given: dict[str, Any], name: str) -> Any:
    """An op has the tensor or its sizes. A graph for any batch is stated for a batch of 1."""
    if name not in given:
        return _constant(given[f"{name}_sizes"])
    shape = tf.convert_to_tensor(given[name]).shape
    if shape.rank is None or None in shape.as_list()[1:]:
        raise Unstatable("its sizes are not known while it is traced")
    return [1 if size is None else size for size in shape.as_list()]


def _constant(value: Any) -> Any:
    known = tf.get_static_value(tf.convert_to_tensor(value))
    if known is None:
        raise Unstatable("its sizes are not known while it is traced")
    return known.tolist()


def _split(whole: Any, last: bool) -> tuple[Any, Any, list[Any]]:
    """The values for the batch, the channels and the spatial axes."""
    batch, *rest = whole
    return batch, rest.pop(-1 if last else 0), rest


def _text(word: str | bytes) -> str:
    return word.decode() if isinstance(word, bytes) else word
