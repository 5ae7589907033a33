"""Sees Keras's convolutions where its layers and `keras.ops` hand them to its backend."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any
from unittest import mock

import keras

from conformance.capture.hooks import Meeting, Source, Unstatable, Watcher
from conformance.capture.hooks.callers import calling_function, frames
from conformance.model.geometry import span

_FUNCTIONS = ("conv", "depthwise_conv", "separable_conv", "conv_transpose")
_ACTIVATIONS = {
    **{name: name for name in ("relu", "relu6", "silu", "gelu", "tanh", "sigmoid")},
    "hard_silu": "hardswish",
    "leaky_relu": {"leaky_relu": 0.2},
}


def watch_program(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    from keras.src import backend

    # Releases keep these functions in one of two places.
    functions = backend.nn if hasattr(backend, "nn") else backend.ops.nn
    for name in _FUNCTIONS:
        watched = _watched(watcher, name, getattr(functions, name))
        stack.enter_context(mock.patch.object(functions, name, watched))
    call = keras.Layer.__call__

    @functools.wraps(call)
    def called(layer: Any, *arguments: Any, **keywords: Any) -> Any:
        result = call(layer, *arguments, **keywords)
        x = arguments[0] if arguments else None
        is_run = hasattr(x, "shape") and not isinstance(x, keras.KerasTensor) and not _is_made_up()
        if is_run and any("Conv" in kind.__name__ for kind in type(layer).__mro__):
            has_more = len(arguments) > 1 or bool(keywords.keys() - {"training", "mask"})
            meeting = Meeting(Source("keras", layer=layer), tuple(x.shape), "", has_more=has_more)  # type: ignore[union-attr]
            watcher.met(lambda: layer.path or layer.name, meeting)
        return result

    stack.enter_context(mock.patch.object(keras.Layer, "__call__", called))


def _is_made_up() -> bool:
    """Keras finds the shape of a custom layer's output by running it on made-up sizes."""
    return any(frame.f_code.co_name == "compute_output_spec" for frame in frames())


def _watched(watcher: Watcher, function: str, real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        with watcher.muted():
            result = real(*arguments, **keywords)
        bound = inspect.signature(real).bind(*arguments, **keywords)
        bound.apply_defaults()
        if not _is_made_up():
            _record(watcher, function, dict(bound.arguments), result)
        return result

    return watched


def _record(watcher: Watcher, function: str, given: dict[str, Any], result: Any) -> None:
    owners = (frame.f_locals.get("self") for frame in frames())
    layer = next((owner for owner in owners if isinstance(owner, keras.layers.Layer)), None)
    name = layer.name if layer else calling_function("keras")
    bias = {"bias": bool(getattr(layer, "use_bias", False))} | activation_of(layer)
    mixed, source = {}, Source("keras", layer=layer)
    dtype = keras.backend.standardize_dtype(result.dtype)
    if layer and layer.variable_dtype == "float32" and layer.compute_dtype == dtype != "float32":
        mixed = {"dtype": "float32", "autocast": dtype}
    if function != "separable_conv":
        causal = getattr(layer, "padding", None) == "causal"
        watcher.called(name, lambda: _keys(function, given, result, causal) | bias | mixed, source)
        return

    def depthwise() -> dict[str, Any]:
        kernel = {"kernel": given["depthwise_kernel"]}
        return _keys("depthwise_conv", given | kernel, result) | mixed

    def pointwise() -> dict[str, Any]:
        *_, inputs, outputs = map(int, given["pointwise_kernel"].shape)
        kept = {key: depthwise()[key] for key in ("batch", "dtype", "layout")}
        sizes = {"in_channels": inputs, "out_channels": outputs, "input": _sizes(result, given)[2]}
        return kept | sizes | {"kernel": 1, "padding": "valid"} | bias | mixed

    watcher.called(f"{name}.depthwise", depthwise, source)
    watcher.called(f"{name}.pointwise", pointwise, source)


def activation_of(layer: Any) -> dict[str, Any]:
    """That of one of Keras's own layers, if a case can state it."""
    own = any(kind.__name__.startswith("Base") for kind in type(layer).__mro__)
    for name, ours in _ACTIVATIONS.items() if own else ():
        if getattr(layer, "activation", None) is getattr(keras.activations, name):
            return {"activation": ours}
    return {}


def _channels_last(given: dict[str, Any]) -> bool:
    return bool((given["data_format"] or keras.config.image_data_format()) == "channels_last")


def _sizes(tensor: Any, given: dict[str, Any]) -> tuple[int, int, list[int]]:
    """A graph that is traced for any batch is stated for a batch of 1."""
    batch, *rest = tensor.shape
    if None in rest:
        raise Unstatable("its sizes are not known while it is traced")
    channels = rest.pop(-1 if _channels_last(given) else 0)
    return 1 if batch is None else int(batch), int(channels), list(map(int, rest))


def _keys(
    function: str, given: dict[str, Any], result: Any, causal: bool = False
) -> dict[str, Any]:
    batch, channels, size = _sizes(given["inputs"], given)
    *kernel, inner, outer = map(int, given["kernel"].shape)

    def per_axis(value: Any) -> list[int]:
        return [value] * len(size) if isinstance(value, int) else list(value)

    stride, dilation = per_axis(given["strides"]), per_axis(given["dilation_rate"])
    spans = list(map(span, kernel, dilation))
    keys = {
        "batch": batch,
        "in_channels": channels,
        "out_channels": outer,
        "input": size,
        "kernel": kernel,
        "stride": stride,
        "dilation": dilation,
        "padding": given["padding"],
        "dtype": keras.backend.standardize_dtype(result.dtype),
        "layout": "channels_last" if _channels_last(given) else "channels_first",
    }
    if causal:
        keys |= {"input": [size[0] - spans[0] + 1], "padding": "causal"}
    if function == "depthwise_conv":
        return keys | {"groups": channels, "out_channels": inner * outer}
    if function == "conv":
        return keys | {"groups": channels // inner}
    keys |= {"op": "conv_transpose", "out_channels": inner}
    axes = zip(size, stride, spans, _sizes(result, given)[2], strict=True)
    cropped = [(n - 1) * s + k - made for n, s, k, made in axes]
    if given["padding"] == "valid":
        return keys | {"output_padding": [-amount for amount in cropped]}
    if given["output_padding"] is None:
        return keys
    return keys | {"padding": [[max(n, 0) // 2, n - max(n, 0) // 2] for n in cropped]}
