"""Sees JAX's convolutions where its primitive is bound, which is while they are traced."""

import contextlib
from types import FrameType
from typing import Any
from unittest import mock

import jax

from conformance.capture.hooks import Keys, Source, Unstatable, Watcher, with_same_named
from conformance.capture.hooks.callers import calling_function, frames, frames_of, package
from conformance.model.geometry import span

_GRADIENT_RULES = {
    "_conv_general_dilated_transpose_lhs": "grad_input",
    "_conv_general_dilated_transpose_rhs": "grad_kernel",
}


def watch_kernels(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    primitive = jax.lax.conv_general_dilated_p
    bind = primitive.bind

    def watched(x: Any, w: Any, **parameters: Any) -> Any:
        running = frames_of("jax")
        for rule in running.keys() & _GRADIENT_RULES.keys():
            watcher.computing(_differentiated(running[rule]), [_GRADIENT_RULES[rule]])
        # The rules for gradients and vmap bind it too, and so does the replay of a trace.
        inside = list(running)
        by_a_rule = any(name.startswith("_conv_general_dilated_") for name in inside)
        if inside[:1] != ["conv_general_dilated"] or by_a_rule:
            return bind(x, w, **parameters)
        transposed = "conv_transpose" in inside[:3]
        watcher.computing(lambda: _keys(x, w, parameters, transposed), ["output"])
        result = bind(x, w, **parameters)
        name, bias = _layer()
        watcher.called(
            name, lambda: _keys(x, w, parameters, transposed) | {"bias": bias}, Source("jax")
        )
        return result

    stack.enter_context(mock.patch.object(primitive, "bind", watched))


def watch_program(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    # A function that is already compiled would not be traced again.
    jax.clear_caches()


def _differentiated(rule: FrameType) -> Keys:
    """The convolution that a gradient's rule was called for. A rule overwrites its own arguments,
    so they are read where it is called, in JAX's `bilinear_transpose`."""
    given = rule.f_back.f_locals if rule.f_back else {}

    def keys() -> dict[str, Any]:
        x, w = (getattr(given[name], "aval", given[name]) for name in ("x", "y"))
        return _keys(x, w, given["kwargs"], transposed=False)

    return keys


def _layer() -> tuple[str, bool]:
    """The caller's name, and whether it is a layer that goes on to add a bias."""
    caller = next(f for f in frames() if package(f) not in ("conformance", "contextlib", "jax"))
    layer = caller.f_locals.get("self")
    if layer is None:
        return calling_function("jax"), False
    path = getattr(layer, "path", None)
    name = ".".join(path) if isinstance(path, tuple) else ""
    return name or type(layer).__name__, getattr(layer, "use_bias", False) is True


def _keys(x: Any, w: Any, given: dict[str, Any], transposed: bool) -> dict[str, Any]:
    data, filters, _ = given["dimension_numbers"]
    if given["batch_group_count"] != 1:
        raise Unstatable("a case has no batch_group_count")
    if not all(isinstance(size, int) for size in (*x.shape, *w.shape)):
        raise Unstatable("its sizes are symbolic")
    batch, channels, *size = (x.shape[axis] for axis in data)
    outputs, _, *kernel = (w.shape[axis] for axis in filters)
    stride, dilation = list(given["window_strides"]), list(given["rhs_dilation"])
    spans = list(map(span, kernel, dilation))
    padding: Any = [list(map(int, amounts)) for amounts in given["padding"]]
    if transposed := transposed or max(given["lhs_dilation"], default=1) > 1:
        if max(stride) > 1:
            raise Unstatable("a case cannot have both lhs_dilation and window_strides")
        stride = list(given["lhs_dilation"])
        padding = [[k - 1 - a, k - 1 - b] for k, (a, b) in zip(spans, padding, strict=True)]
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": batch,
        "in_channels": channels,
        "out_channels": outputs,
        "groups": given["feature_group_count"],
        "input": size,
        "kernel": kernel,
        "stride": stride,
        "dilation": dilation,
        "padding": padding,
        "dtype": x.dtype.name,
        "layout": "channels_last" if data[1] == x.ndim - 1 else "native",
    }
    if list(filters[2:]) == sorted(filters[2:]) and 1 <= len(size) <= 3:
        letters = dict(zip(filters, "OI" + "DHW"[-len(size) :], strict=True))
        keys["kernel_layout"] = "".join(letters[axis] for axis in sorted(letters))
    return with_same_named(keys)
