"""Sees PyTorch's convolutions, through a function mode, and names them after their modules."""

import contextlib
import re
from typing import Any

import torch

from conformance.testing.callers import calling_function
from conformance.testing.capturing import Captured, Unstatable

_PLAIN = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED = (*_PLAIN[:5], "output_padding", "groups", "dilation")
_GENERAL = (*_PLAIN[:6], "transposed", "output_padding", "groups")
_FUNCTION = re.compile(r"(conv[123]d|conv_transpose[123]d|_?convolution|conv_tbc)(\.\w+)?")


def install(seen: Captured, stack: contextlib.ExitStack) -> None:
    # The modules that are running, outermost first, each with its arguments.
    running: list[tuple[Any, Any]] = []

    def enter(module: Any, arguments: Any) -> None:
        running.append((module, arguments))
        quantised = re.search(r"quantized.*\.conv", type(module).__module__)
        if quantised or isinstance(module, torch.jit.ScriptModule):
            seen._add(_name(running), lambda: _hidden(module))

    def leave(*_: Any) -> None:
        del running[-1:]

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            if found := _FUNCTION.fullmatch(getattr(func, "__name__", "")):
                seen._add(_name(running), lambda: _keys(found[1], args, kwargs or {}, running))
            return result

    hooks = torch.nn.modules.module
    stack.enter_context(hooks.register_module_forward_pre_hook(enter))
    stack.enter_context(hooks.register_module_forward_hook(leave, always_call=True))
    stack.enter_context(Mode())
    if hasattr(torch.compiler, "set_stance"):
        # Compiled code would hide its calls.
        stack.enter_context(torch.compiler.set_stance("force_eager"))


def _hidden(module: Any) -> dict[str, Any]:
    scripted = isinstance(module, torch.jit.ScriptModule)
    raise Unstatable("TorchScript hides its calls" if scripted else "it is quantised")


def _name(running: list[tuple[Any, Any]]) -> str:
    if not running:
        return calling_function("torch")
    module = running[-1][0]
    paths = (path for path, member in running[0][0].named_modules() if member is module)
    return next(paths, "") or type(module).__name__


def _keys(function: str, args: Any, kwargs: Any, running: list[tuple[Any, Any]]) -> dict[str, Any]:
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
    if _channels_last(w) != last and not (w.is_contiguous() and w.movedim(1, -1).is_contiguous()):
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
    return bool(not tensor.is_contiguous() and tensor.movedim(1, -1).is_contiguous())
