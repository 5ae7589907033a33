"""Runs a PyTorch model so that nothing of it changes, and finds what each layer computes.

A layer may pad by itself, derive its kernel, or end in a norm or an activation. So a copy is run
on random data, and what it does round its convolution is read off that call.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from conformance.backends.torch.copying import copy_of
from conformance.backends.torch.derived import managed_names
from conformance.capture.hooks import Meeting, Unstatable
from conformance.capture.hooks.torch_hooks import FUNCTION, call_keys
from conformance.model.activations import ACTIVATIONS, activation
from conformance.testing.models.stated import Stated

_ConvNd = torch.nn.modules.conv._ConvNd
_ACTIVATIONS: list[tuple[str, tuple[float, ...]]] = [
    (name, ()) for name in ACTIVATIONS if name != "clamp"
]
_ACTIVATIONS += [("leaky_relu", (0.1,)), ("leaky_relu", (0.2,))]
_SAMPLES = 3


def is_model(model: Any) -> bool:
    return isinstance(model, torch.nn.Module)


def run(model: Any, inputs: Sequence[Any]) -> None:
    copy_of(model)(*(one.detach().clone() if torch.is_tensor(one) else one for one in inputs))


def kept_random_state() -> contextlib.AbstractContextManager[Any]:
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    kept: contextlib.AbstractContextManager[Any] = torch.random.fork_rng(devices)
    return kept


@contextlib.contextmanager
def plain_state() -> Iterator[None]:
    """Without the caller's autocast or inference mode, which are part of each case instead."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        for kind in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@dataclass
class _Call:
    function: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any

    def operand(self, place: int) -> Any:
        named = self.keywords.get(("input", "weight", "bias")[place])
        return self.arguments[place] if place < len(self.arguments) else named


@dataclass
class _Seen:
    """What a layer did in one call."""

    output: Any = None
    calls: list[_Call] = field(default_factory=list)
    # The arguments of each F.pad before its first convolution.
    pads: list[tuple[Sequence[int], str]] = field(default_factory=list)
    # The names of its children that ran after a convolution had ended.
    later: list[str] = field(default_factory=list)


class _Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, seen: _Seen) -> None:
        super().__init__()
        self._seen = seen

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, kwargs = func(*args, **(kwargs or {})), kwargs or {}
        if found := FUNCTION.fullmatch(getattr(func, "__name__", "")):
            self._seen.calls.append(_Call(found[1], args, kwargs, result.detach().clone()))
        elif func is F.pad and not self._seen.calls:
            mode = args[2] if len(args) > 2 else kwargs.get("mode", "constant")
            self._seen.pads.append((args[1] if len(args) > 1 else kwargs["pad"], mode))
        return result


def _watched(layer: Any, x: Any) -> _Seen:
    seen = _Seen()

    def entered(name: str, *_: Any) -> None:
        seen.later += [name] * bool(seen.calls)

    with contextlib.ExitStack() as stack:
        for name, child in layer.named_children():
            stack.enter_context(child.register_forward_pre_hook(functools.partial(entered, name)))
        stack.enter_context(_Recorder(seen))
        seen.output = layer(x.clone())
    return seen


def _operand_in_call(x: Any, place: int, layer: Any) -> Any:
    return _watched(layer, x).calls[0].operand(place)


@contextlib.contextmanager
def stated(name: str, meeting: Meeting) -> Iterator[Stated]:
    """Raises Unstatable for a layer that is more than a convolution."""
    original = meeting.source.layer
    if meeting.has_more:
        raise Unstatable("it takes more than one input")
    weights = [p for p in original.parameters() if p.is_floating_point()]
    if not weights:
        raise Unstatable("it has no parameter")
    rank = max(p.dim() for p in weights) - 2
    rank = len(original.kernel_size) if isinstance(original, _ConvNd) else rank
    is_batched = len(meeting.shape) == rank + 2
    dtype = weights[0].dtype if meeting.autocast else getattr(torch, meeting.dtype)
    layer = copy_of(original).to(meeting.source.device, dtype)
    x = 8 * torch.randn(_SAMPLES, *meeting.shape[is_batched:]).to(meeting.source.device, dtype)
    try:
        keys, options = _convolution_of(layer, x)
    except Unstatable:
        raise
    except Exception as error:
        raise Unstatable(f"it does not run alone: {type(error).__name__}: {error}"[:200]) from None
    keys["batch"] = meeting.shape[0] if is_batched else 1
    keys["layout"] = "channels_last" if meeting.is_channels_last and is_batched else "native"
    keys.pop("kernel_layout", None)
    example = f"torch.randn({', '.join(map(str, meeting.shape))})"
    example += f".to({meeting.source.device!r}, torch.{meeting.dtype})" * (
        (meeting.source.device, meeting.dtype) != ("cpu", "float32")
    )
    example += ".movedim(1, -1).contiguous().movedim(-1, 1)" * meeting.is_channels_last
    repeat = f"assert_model_conforms(model.get_submodule({name!r}), {example})"
    if meeting.autocast and dtype == torch.float32:
        keys["autocast"], options["input_dtype"] = meeting.autocast, getattr(torch, meeting.dtype)
        repeat += f"  # under autocast to {meeting.autocast}"
    elif meeting.autocast and dtype != torch.float64:
        keys["dtype"], layer = meeting.autocast, layer.to(getattr(torch, meeting.autocast))
    yield Stated(layer, _like(keys), keys, repeat, options, _is_stock(original))


def _like(keys: dict[str, Any]) -> str:
    kind = f"Conv{'Transpose' * (keys['op'] != 'conv')}{len(keys['input'])}d"
    sizes = f"{keys['in_channels']}, {keys['out_channels']}, {tuple(keys['kernel'])}"
    named = {key: tuple(keys[key]) for key in ("stride", "dilation")}
    named |= {key: keys[key] for key in ("groups", "bias", "padding_mode")}
    return f"torch.nn.{kind}({sizes}, {', '.join(f'{k}={v!r}' for k, v in named.items())})"


def _is_stock(layer: Any) -> bool:
    hooks = [value for key, value in vars(layer).items() if key.endswith("_hooks")]
    hooks += [parameter._backward_hooks for parameter in layer.parameters()]
    is_patched = any(map(callable, vars(layer).values())) or any(hooks)
    return type(layer).__module__ == _ConvNd.__module__ and not is_patched


def _convolution_of(layer: Any, x: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys of its case, and the options of its adapter. Takes from the layer the children
    that only work on the result, such as a norm."""
    trial = copy_of(layer)
    with torch.no_grad():
        # With weights of zero, anything would look like anything else.
        for parameter in (p for p in trial.parameters() if p.is_floating_point() and not p.any()):
            parameter.normal_()
    seen = _watched(trial, x)
    if len(seen.calls) == 1 and seen.later:
        for name in seen.later:
            setattr(layer, name, torch.nn.Identity())
            setattr(trial, name, torch.nn.Identity())
        seen = _watched(trial, x)
    if not torch.is_tensor(y := seen.output):
        raise Unstatable("it returns more than one result")
    options: dict[str, Any] = {}
    if len(seen.calls) == 1:
        (call,) = seen.calls
        keys, z = (
            _padded(call_keys(call.function, call.arguments, call.keywords, []), seen, x),
            call.result,
        )
        own = [p for p in trial.parameters() if p.shape == (keys["out_channels"],)]
        if not keys["bias"] and len(own) == 1 and z.dim() == y.dim():
            keys["bias"], z = True, z + own[0].detach().reshape(-1, *[1] * len(keys["input"]))
        options = {} if managed_names(trial) else _derived(trial, call, x[:1].clone())
    elif isinstance(layer, _ConvNd):
        keys, z = _by_its_attributes(trial, x)
    else:
        raise Unstatable("it makes several convolutions")
    keys, z = _cropped(keys, z, y)
    found = _activation(z.double(), y.detach().double())
    # A layer that calls no convolution of PyTorch's has its own kernel, and is held to its class.
    if found is None and seen.calls:
        raise Unstatable("it does more than a convolution and an activation")
    return keys | (found or {}), options


def _by_its_attributes(layer: Any, x: Any) -> tuple[dict[str, Any], Any]:
    kind = getattr(torch.nn, f"Conv{'Transpose' * layer.transposed}{len(layer.kernel_size)}d")
    named = ["stride", "padding", "dilation", "groups", "padding_mode"]
    keywords = {key: getattr(layer, key) for key in named + ["output_padding"] * layer.transposed}
    stock = kind(
        layer.in_channels, layer.out_channels, layer.kernel_size, **keywords, device="meta"
    )
    del stock.weight, stock.bias
    stock.weight, stock.bias = layer.weight, layer.bias
    seen = _watched(stock, x)
    (call,) = seen.calls
    return _padded(
        call_keys(call.function, call.arguments, call.keywords, []), seen, x
    ), call.result


def _padded(keys: dict[str, Any], seen: _Seen, x: Any) -> dict[str, Any]:
    """With the padding that the layer has put on its input before the call."""
    given, rank = seen.calls[0].operand(0).detach(), len(keys["input"])
    if given.shape != x.shape and seen.pads:
        amounts, mode = seen.pads[-1]
        own = keys["padding"] if isinstance(keys["padding"], list) else None
        own = [[0, 0]] * rank if keys["padding"] == "valid" else own
        is_mixed = not own or (mode != "constant" and any(map(any, own)))
        if is_mixed or len(amounts) > 2 * rank or keys["op"] != "conv":
            raise Unstatable("it pads in a way that no case can state")
        ends = [*amounts, *[0] * (2 * rank - len(amounts))]
        added = [ends[2 * axis : 2 * axis + 2] for axis in reversed(range(rank))]
        padding = [[a + int(c), b + int(d)] for (a, b), (c, d) in zip(own, added, strict=True)]  # type: ignore[arg-type]
        keys |= {"input": list(x.shape[2:]), "padding": padding}
        keys["padding_mode"], x = mode.replace("constant", "zeros"), F.pad(x, amounts, mode)
    if given.shape != x.shape or not _nearly(given.double(), x.double()):
        raise Unstatable("it changes its input before the convolution")
    return keys


def _cropped(keys: dict[str, Any], z: Any, y: Any) -> tuple[dict[str, Any], Any]:
    """A causal layer often pads both ends, and cuts off the end of its output."""
    if y.shape == z.shape:
        return keys, z
    cuts = [whole - kept for whole, kept in zip(z.shape, y.shape, strict=False)]
    if y.dim() != z.dim() or any(cuts[:2]) or min(cuts) < 0 or isinstance(keys["padding"], str):
        raise Unstatable("its output has another shape than that of its convolution")
    steps = [-stride if keys["op"] == "conv" else 1 for stride in keys["stride"]]
    axes = zip(keys["padding"], cuts[2:], steps, strict=True)
    padding = [[before, after + cut * step] for (before, after), cut, step in axes]
    return keys | {"padding": padding}, z[tuple(map(slice, y.shape))]


def _activation(z: Any, y: Any) -> dict[str, Any] | None:
    """The keys for the activation that turns z into y, apart from faults. None if none does."""

    def applied(name: str, parameters: tuple[float, ...]) -> Any:
        with np.errstate(all="ignore"):
            return torch.tensor(activation(name, parameters)(z.numpy()))

    z, y = z.cpu(), y.cpu()
    tried: list[tuple[dict[str, Any], Any]] = [({}, z)]
    if not torch.equal(z, y):
        for name, parameters in _ACTIVATIONS:
            written = {name: parameters[0]} if parameters else name
            tried.append(({"activation": written}, applied(name, parameters)))
    keys, best = min(tried, key=lambda one: float((one[1] - y).abs().nan_to_num().mean()))
    if _nearly(best, y):
        return keys
    # What is added to a whole channel is a fault of the bias.
    offsets = (y - z).transpose(0, 1).flatten(1).mean(1).reshape(-1, *[1] * (y.dim() - 2))
    return {} if _nearly(z + offsets, y) else None


def _nearly(one: Any, other: Any) -> bool:
    """Whether they differ by rounding, or else only in a few channels or places. A layer that
    does so is taken to be meant as a convolution, and to be wrong."""
    sizes = one.abs() + one.abs().mean() / 4
    differs = ~((one - other).abs() <= sizes * 2.0**-6)
    channels = differs.transpose(0, 1).flatten(1).any(1)
    is_few = int(channels.sum()) <= max(len(channels) // 4, len(channels) > 1)
    return is_few or bool(differs.double().mean() < 1 / 3)


def _derived(layer: Any, call: _Call, x: Any) -> dict[str, Any]:
    """The functions that give the operands which the layer hands its convolution, unless those
    are its parameters."""

    def is_own(operand: Any) -> bool:
        alike = (p for p in layer.parameters() if p.shape == operand.shape)
        for parameter in alike:
            rows = ~torch.isclose(parameter.to(operand), operand).reshape(len(operand), -1).all(1)
            if int(rows.sum()) <= max(len(rows) // 4, len(rows) > 1):
                return True
        return False

    places = {"kernel": 1, "bias": 2}
    operands = {role: call.operand(place) for role, place in places.items()}
    operands = {role: operand for role, operand in operands.items() if operand is not None}
    if all(map(is_own, operands.values())) or not operands["kernel"].requires_grad:
        return {}
    return {role: functools.partial(_operand_in_call, x, places[role]) for role in operands}
