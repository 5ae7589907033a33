"""Sees PyTorch's convolutions in its dispatcher and, as they were written, in a function mode."""

import contextlib
import inspect
import math
import re
import threading
from typing import Any

import torch

from conformance.capture.hooks import Meeting, Source, Unstatable, Watcher
from conformance.capture.hooks.callers import calling_function

_PLAIN = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED = (*_PLAIN[:5], "output_padding", "groups", "dilation")
_GENERAL = (*_PLAIN[:6], "transposed", "output_padding", "groups")
FUNCTION = re.compile(r"(conv[123]d|conv_transpose[123]d|_?convolution|conv_tbc)(\.\w+)?")
# Freezing and quantising a scripted module replace its convolutions with these.
_OPAQUE = re.compile(r"(quantized|prepacked)::conv|::mkldnn_convolution")
_GRADIENTS = ("grad_input", "grad_kernel", "grad_bias")
# An op can have one kernel for a dispatch key, so all watchers share one library.
_watchers: list[Watcher] = []
_libraries: list[Any] = []


class _Modules(threading.local):
    def __init__(self) -> None:
        # The modules that are running, outermost first, each with its arguments.
        self.running: list[tuple[Any, Any]] = []


_modules = _Modules()


def watch_kernels(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    """The dispatcher sees every thread, TorchScript, custom ops and the backward pass."""
    if "with_keyset" not in inspect.signature(torch.library.Library.impl).parameters:
        watcher.cannot_see(f"TorchScript and other threads, in torch {torch.__version__}")
        return
    if not _libraries:
        _libraries.append(torch.library.Library("aten", "IMPL"))
        # Dropping a library removes its kernels.
        stack.callback(_libraries.clear)
        # Every call passes this key, just before its device's own kernel.
        _libraries[0].impl("_convolution", _forward, "BackendSelect", with_keyset=True)
        _libraries[0].impl("convolution_backward", _backward, "BackendSelect", with_keyset=True)
    _watchers.append(watcher)
    stack.callback(_watchers.remove, watcher)


def _forward(keyset: Any, *arguments: Any) -> Any:
    def keys() -> dict[str, Any]:
        return call_keys("convolution", arguments, {}, _modules.running)

    for watcher in _watchers:
        watcher.computing(lambda: call_keys("convolution", arguments, {}, []), ["output"])
    below = keyset.remove(torch.DispatchKey.BackendSelect)
    result = torch.ops.aten._convolution.default.redispatch(below, *arguments)
    for watcher in _watchers:
        watcher.called(_name(_modules.running), keys, _source(result))
    return result


def _backward(keyset: Any, dy: Any, *arguments: Any) -> Any:
    checks = [check for check, wanted in zip(_GRADIENTS, arguments[-1], strict=True) if wanted]
    # oneDNN has one kernel for dw and db, and runs it for either.
    checks += ["grad_kernel"] * ("grad_bias" in checks)
    for watcher in _watchers:
        watcher.computing(lambda: call_keys("convolution", arguments, {}, []), checks)
    below = keyset.remove(torch.DispatchKey.BackendSelect)
    return torch.ops.aten.convolution_backward.default.redispatch(below, dy, *arguments)


def watch_program(watcher: Watcher, stack: contextlib.ExitStack) -> None:
    """A function mode sees named padding and autocast, but only in its own thread."""

    def enter(module: Any, arguments: Any) -> None:
        _modules.running.append((module, arguments))
        quantised = re.search(r"quantized.*\.conv", type(module).__module__)
        scripted = isinstance(module, torch.jit.ScriptModule)
        if quantised or (scripted and _OPAQUE.search(str(getattr(module, "inlined_graph", "")))):
            watcher.called(_name(_modules.running), _opaque, Source("torch"))
        elif isinstance(module, torch.nn.modules.conv._ConvNd):
            _meet(watcher)

    def leave(*_: Any) -> None:
        del _modules.running[-1:]

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            found, running = FUNCTION.fullmatch(getattr(func, "__name__", "")), _modules.running
            if not found:
                return func(*args, **(kwargs or {}))
            with watcher.muted():
                y = func(*args, **(kwargs or {}))
            watcher.called(
                _name(running),
                lambda: _as_run(call_keys(found[1], args, kwargs or {}, running), y),
                _source(y),
            )
            if running and any(p.dim() > 2 for p in running[-1][0].parameters(recurse=False)):
                _meet(watcher)
            return y

    hooks = torch.nn.modules.module
    stack.enter_context(hooks.register_module_forward_pre_hook(enter))
    stack.enter_context(hooks.register_module_forward_hook(leave, always_call=True))
    stack.enter_context(Mode())
    if hasattr(torch.compiler, "set_stance"):
        # Compiled code would hide its calls.
        stack.enter_context(torch.compiler.set_stance("force_eager"))


def _source(tensor: Any) -> Source:
    running = _modules.running
    return Source("torch", str(tensor.device), running[-1][0] if running else None)


def _meet(watcher: Watcher) -> None:
    """Tells of the innermost module that is running."""
    module, arguments = _modules.running[-1]
    if not (arguments and torch.is_tensor(x := arguments[0]) and x.dim() > 1):
        return
    kind = x.device.type
    is_mixed = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    meeting = Meeting(
        Source("torch", str(x.device), module),
        tuple(x.shape),
        str(x.dtype).partition(".")[2],
        x.dim() > 2 and _channels_last(x),
        str(torch.get_autocast_dtype(kind)).partition(".")[2] if is_mixed else "",
        len(arguments) > 1,
    )
    watcher.met(lambda: _name(_modules.running), meeting)


def _opaque() -> dict[str, Any]:
    raise Unstatable("it is quantised, or frozen into a format of its own")


def _as_run(keys: dict[str, Any], y: Any) -> dict[str, Any]:
    """Only autocast gives a result of another dtype than the kernel's."""
    if str(y.dtype) == keys["dtype"]:
        return keys
    return keys | {"autocast" if keys["dtype"] == "torch.float32" else "dtype": str(y.dtype)}


def _name(running: list[tuple[Any, Any]]) -> str:
    if not running:
        return calling_function("torch")
    module = running[-1][0]
    paths = (path for path, member in running[0][0].named_modules() if member is module)
    return next(paths, "") or type(module).__name__


def call_keys(
    function: str, args: Any, kwargs: Any, running: list[tuple[Any, Any]]
) -> dict[str, Any]:
    if function == "conv_tbc":
        raise Unstatable("conv_tbc has a layout that no case has")
    transposed = "transpose" in function
    names = _GENERAL if "convolution" in function else _TRANSPOSED if transposed else _PLAIN
    given = dict(zip(names, args, strict=False)) | kwargs
    transposed = given.get("transposed", transposed)
    x, w, groups = given["input"], given["weight"], given.get("groups", 1)
    rank = w.dim() - 2

    def per_axis(key: str, default: int) -> list[int]:
        value = given.get(key, default)
        values = [int(n) for n in value] if isinstance(value, list | tuple) else [int(value)]
        return values * rank if len(values) == 1 else values

    padding, mode = given.get("padding"), "zeros"
    if not isinstance(padding, str):
        padding = [[amount, amount] for amount in per_axis("padding", 0)]
    size = list(x.shape[-rank:])
    if running and _pads_first(*running[-1], x):
        module, arguments = running[-1]
        amounts, mode = module._reversed_padding_repeated_twice, module.padding_mode
        padding = [amounts[2 * axis : 2 * axis + 2] for axis in reversed(range(rank))]
        size = list(arguments[0].shape[-rank:])
        padding = module.padding if isinstance(module.padding, str) else padding
    last = _channels_last(x) and x.dim() == w.dim()
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": x.shape[0] if x.dim() == w.dim() else 1,
        "in_channels": x.shape[-rank - 1],
        "out_channels": w.shape[1] * groups if transposed else w.shape[0],
        "groups": groups,
        "input": size,
        "kernel": list(w.shape[2:]),
        "stride": per_axis("stride", 1),
        "dilation": per_axis("dilation", 1),
        "output_padding": per_axis("output_padding", 0),
        "padding": padding,
        "padding_mode": mode,
        "bias": given.get("bias") is not None,
        "dtype": str(w.dtype),
        "layout": "channels_last" if last else "native",
    }
    either_order = w.is_contiguous() and w.movedim(1, -1).is_contiguous()
    if _channels_last(w) != last and not (last and either_order):
        (first, second), spatial = "IO" if transposed else "OI", "DHW"[-rank:]
        keys["kernel_layout"] = first + (second + spatial if last else spatial + second)
    return keys


def _pads_first(module: Any, arguments: Any, x: Any) -> bool:
    """Whether a module has padded by its mode, and given the result to the function."""
    padding = isinstance(module, torch.nn.modules.conv._ConvNd) and module.padding_mode != "zeros"
    if not (padding and arguments):
        return False
    grown = sum(x.shape) - sum(arguments[0].shape)
    return bool(grown == sum(module._reversed_padding_repeated_twice))


def _channels_last(tensor: Any) -> bool:
    """PyTorch goes by the strides, also where the sizes would allow either order."""
    if tensor.size(1) == 1:
        return bool(tensor.stride(1) == 1 < math.prod(tensor.shape[2:]))
    return bool(0 < tensor.stride(1) < tensor.stride(-1))
