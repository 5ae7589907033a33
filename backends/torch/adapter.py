"""PyTorch: torch.nn.functional under autograd."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, ClassVar, Iterator, Mapping, Sequence
from unittest import mock

import numpy as np
import torch

from conformance import Conv, Unsupported
from conformance.model.adapter import Array, Fault
from conformance.model.dtypes import is_carried
from conformance.model.layouts import Layouts
from conformance.model.outer import Outer
from conformance.model.roles import base
from conformance.model.usages import INTERLEAVED, REFILLED, RESUMED, TWICE, UPDATED
from conformance.worker.allocations import guarded_tensor
from conformance.worker.service import arena_of
from conformance.worker.views import Placement

from ..base import recipes
from ..base.autodiff import BatchingAdapter, Linearized
from ..base.calls import (
    B,
    Call,
    Name,
    W,
    X,
    padding_name,
    require_symmetric,
    symmetric_padding,
)
from ..base.devices import cudnn_version, nvidia_driver
from ..base.framework import Function, per_case
from ..base.fusers import Fuser
from ..base.refusals import note_unconnected, require_dtype
from .fusers import FoldingFuser
from .graphs import is_not_differentiable, leaf_gradients
from .splitting import REFUSALS, Splitting
from .switches import deterministic, switched, tf32_switches

# The first backward pass imports this, which takes half a second. Here all forks share the import.
with contextlib.suppress(ImportError):
    import torch.fx.experimental.symbolic_shapes

# The cases for which NNPACK uses Winograd or FFT.
_NNPACK = {"op": "conv", "rank": [1, 2], "dtype": "float32", "batch": {"min": 16}, "dilation": 1}


class TorchAdapter(Splitting, BatchingAdapter):
    """Options: `device`; `onednn` and `cudnn` (default true); `tf32` and `benchmark` (false)."""

    title = "PyTorch"
    underneath: ClassVar[tuple[str, ...]] = ("torch",)
    validates_shapes = True
    option_names: tuple[str, ...] = ("device", "onednn", "cudnn", "tf32", "benchmark")
    autocast = True
    fuser: ClassVar[type[Fuser]] = FoldingFuser
    namespace = {"torch": torch, "F": torch.nn.functional}
    usages: tuple[str, ...] = (INTERLEAVED, TWICE, UPDATED, RESUMED, REFILLED)
    inference_modes: tuple[str, ...] = ("no_grad", "inference_mode")
    refusals: tuple[str, ...] = (
        r"RuntimeError: (negative padding is not supported)",
        r"RuntimeError: (\S+ does not have a deterministic implementation)",
        r"Error: (\"[^\n]+\" not implemented for '\w+')",
        # Old releases have only the exact GELU.
        r"TypeError: (gelu\(\) got an unexpected keyword argument 'approximate')",
    )
    no_rule = (
        r"RuntimeError: (Trying to backward through \S+ but no autograd formula was registered)",
        r"NotImplementedError: (Trying to use forward AD with \w+ that does not support it)",
        r"NotImplementedError: (You must implement the jvp function for custom autograd.Function)",
        r"RuntimeError: (trying to differentiate twice a function that was marked)",
    )
    unmappable = (
        r"(In order to use an autograd.Function with functorch transforms)",
        r"(You tried to vmap over \w+, but it does not have vmap support)",
        r"(Batching rule not implemented for [\w:.]*\w)",
        r"(Cannot access (data pointer of Tensor that doesn't have storage|storage of \w+))",
        r"(vmap: (It looks like you're [^.]*|inplace arithmetic))",
        r"(You are attempting to call Tensor.requires_grad_\(\))",
        r"(vmap: called random operation while in randomness error mode)",
        r"(torch.func\S* .*don't yet support saved tensor hooks)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.device = torch.device(self.options.get("device", "cpu"))
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise Unsupported(f"torch {torch.__version__} finds no CUDA device on this machine")
        if "onednn" in self.options:
            torch.backends.mkldnn.enabled = self.options["onednn"]

    def switches(self) -> dict[str, Any]:
        """By their names under torch.backends. TF32 is on by default for cuDNN."""
        named = {"cudnn.enabled": "cudnn", "cudnn.benchmark": "benchmark"}
        switches = {name: self.options[key] for name, key in named.items() if key in self.options}
        if self.device.type == "cuda" or "tf32" in self.options:
            switches.update(tf32_switches(self.options.get("tf32", False)))
        return switches

    def settings(self, conv: Conv) -> contextlib.AbstractContextManager[Any]:
        if conv.split:
            self.join(conv)
        return switched(self.switches())

    def _introduction(self) -> dict[str, Any]:
        found = super()._introduction()
        found["splits"] = {"layout": {"not": "channels_last"}, "kernel_layout": "native"}
        found["splits"].update(padding_mode="zeros", autocast="none")
        if self.underneath == ("torch",) and not torch.backends.mkldnn.enabled:
            found["underneath"] = ["torch-no-onednn"]
        return found

    def found_device(self) -> str:
        result = torch.ones(1, device=self.device).add(1)
        # This waits for the device, and so meets any error that it holds.
        result.item()
        return str(result.device)

    def device_facts(self) -> dict[str, Any]:
        if self.device.type != "cuda":
            found = re.findall(r"MKL-DNN v([\d.]+)", torch.__config__.show())
            libraries = {"onednn": found[0]} if found else {}
            return {
                "libraries": libraries,
                "fast_algorithms": _NNPACK if self.uses_nnpack() else {},
            }
        cudnn = torch.backends.cudnn.version()
        return {
            "device_model": torch.cuda.get_device_name(self.device),
            "driver": nvidia_driver(),
            "libraries": {"cudnn": cudnn_version(cudnn)} if cudnn else {},
            "precision": "tf32" if self.options.get("tf32") else None,
        }

    def uses_nnpack(self) -> bool:
        """It gets the calls that oneDNN would, where that is off or not in the build."""
        onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
        nnpack = "USE_NNPACK=ON" in torch.__config__.show()
        return bool(self.device.type == "cpu" and nnpack and not onednn)

    def determinism(self) -> contextlib.AbstractContextManager[Any]:
        return deterministic()

    def preamble(self, conv: Conv) -> list[str]:
        lines = ["import torch, torch.nn.functional as F"]
        lines.append(f"torch.set_num_threads({self.threads()})")
        lines += ["torch.use_deterministic_algorithms(True)"] * arena_of(self).deterministic
        lines += self.script_lines(conv) if conv.split else []
        if not torch.backends.mkldnn.enabled:
            lines.append("torch.backends.mkldnn.enabled = False")
        return lines + [f"torch.backends.{name} = {on!r}" for name, on in self.switches().items()]

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        if operation == "forward_mode" and "broadcast" in map(conv.memory.get, conv.wrt):
            # Forward mode gives a tangent its primal's strides, which a broadcast cannot hold.
            overlap = r"(more than one element of the written-to tensor)"
            return (*super().refusals_for(conv, operation), overlap)
        return super().refusals_for(conv, operation) + (REFUSALS if conv.split else ())

    def versions(self) -> dict[str, str]:
        return {"torch": torch.__version__}

    def threads(self) -> int:
        return int(torch.get_num_threads())

    def layouts(self, conv: Conv) -> Layouts:
        """Axes are always in canonical order; channels last is a memory format."""
        return Layouts.canonical_for(conv)

    def arguments(self, conv: Conv) -> dict[str, Any]:
        """The keywords that the functions and the layers share."""
        common = {"stride": conv.stride, "dilation": conv.dilation, "groups": conv.groups}
        if conv.transposed:
            amounts, extra = require_symmetric(conv, "PyTorch")
            return {"padding": amounts, "output_padding": extra, **common}
        # PyTorch's "same" is for stride 1 only, and is its one way to pad the ends differently.
        names = ["valid", "same"] if max(conv.stride) == 1 else ["valid"]
        named = conv.padding_name in names or not symmetric_padding(conv)
        padding: Any = named and padding_name(conv, *names)
        return {"padding": padding or require_symmetric(conv, "PyTorch")[0], **common}

    def call(self, conv: Conv) -> Call:
        if conv.padding_mode != "zeros":
            return self.layer_call(conv)
        function = f"F.conv{'_transpose' * conv.transposed}{conv.rank}d"
        return Call(function, X, W, B, **self.arguments(conv))

    def layer_call(self, conv: Conv, **more: Any) -> Call:
        layer = f"torch.nn.Conv{'Transpose' * conv.transposed}{conv.rank}d"
        sizes = conv.in_channels, conv.out_channels, conv.kernel
        return Call(layer, *sizes, **self.arguments(conv), padding_mode=conv.padding_mode, **more)

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.eager(conv)(x, w, b)

    def mixed(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        if not hasattr(torch, "autocast"):
            raise Unsupported("this release has no torch.autocast")
        with torch.autocast(x.device.type, getattr(torch, conv.arithmetic)):
            y = self.convolve(conv, x, w, b)
        if str(y.dtype).partition(".")[2] not in (conv.arithmetic, *self.kept_dtypes):
            # A release that lacks the dtype on this device turns autocast off, and only warns.
            # The probe has a context of its own, as the kernel may have turned the last one off.
            with torch.autocast(x.device.type, getattr(torch, conv.arithmetic)):
                one = torch.ones(1, 1, device=x.device)
                product = torch.mm(one, one)
            if product.dtype == one.dtype:
                raise Unsupported(f"this release has no autocast to {conv.arithmetic} here")
            raise Fault("dtype", f"under autocast the output is {y.dtype}, not {conv.arithmetic}")
        return y.float()

    @per_case
    def eager(self, conv: Conv) -> Any:
        """The call as a plain function of (x, w, b), which a compiler can trace."""
        call = self.call(conv)
        if conv.padding_mode != "zeros":
            return self.with_weights(self.module(conv))
        function = getattr(torch.nn.functional, call.function[2:])
        return lambda x, w, b: function(x, w, b, **call.kwargs)

    def module(self, conv: Conv) -> Any:
        """It draws no weights. That would move the global generator, and vmap forbids it."""
        call = self.layer_call(conv, device="meta")
        with mock.patch(f"{call.function}.reset_parameters"):
            return call.run(**self.namespace)

    def with_weights(self, module: Any) -> Any:
        del module.weight, module.bias

        def through_module(x: Any, w: Any, b: Any) -> Any:
            module.weight, module.bias = w, b
            return module(x)

        return through_module

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        call = self.call(conv.bare)
        if conv.padding_mode == "zeros":
            eager = recipes.function("eager()", f"return lambda x, w, b: {call}")
            mesh = recipes.function("mesh()", "return MESH")
            return {**super().written_out(conv, bias), "eager": eager, "mesh": mesh}
        return {"eager": recipes.function("eager()", f"return self.with_weights({call})")}

    def channels_last(self, conv: Conv, role: str) -> bool:
        if base(role) == "kernel" and conv.kernel_layout != "native":
            canonical = self.layouts(conv).kernel
            last = canonical[0] + canonical[2:] + canonical[1]
            if conv.kernel_layout in (canonical, last):
                return conv.kernel_layout == last
        return conv.layout == "channels_last" and base(role) not in ("bias", "norm")

    def memory_order(self, conv: Conv, role: str) -> str:
        letters = self.layouts(conv).letters(role)
        if not self.channels_last(conv, role):
            return letters
        channel = letters[-conv.rank - 1]
        return letters.replace(channel, "") + channel

    @property
    def place(self) -> str:
        return str(self.device)

    def convert(self, conv: Conv, array: Array) -> Any:
        return torch.tensor(array, dtype=getattr(torch, conv.dtype), device=self.place)

    def guarded(self, conv: Conv, role: str, array: Array, placement: Placement) -> Any:
        tensor = guarded_tensor(arena_of(self), role, placement, conv.dtype, self.device)
        first = first_members(placement.strides)
        tensor[first].copy_(torch.from_numpy(np.array(array[first])))
        return tensor

    def from_outer(self, conv: Conv, role: str, outer: Outer, placement: Placement) -> Any:
        tensor = guarded_tensor(
            arena_of(self), role, placement, conv.dtype, self.device, fill=False
        )
        host = tensor if tensor.device.type == "cpu" else torch.empty_like(tensor, device="cpu")
        outer.fill(self.uncopied(conv, host))
        return tensor if host is tensor else tensor.copy_(host)

    def uncopied(self, conv: Conv, tensor: Any) -> Array:
        if not is_carried(conv.dtype):
            return self.array(conv, tensor)
        require_dtype(conv, str(tensor.dtype))
        return np.asarray(tensor.detach().view(torch.int16).cpu().numpy()).view(np.uint16)

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call:
        shape, strides, offset, _ = placement
        return Call("torch.as_strided", storage, shape, strides, offset)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        if conv.split:
            tensor = self.gathered(conv, tensor)
        if is_carried(conv.dtype):
            tensor = tensor.float()
        return np.asarray(tensor.detach().cpu().numpy())

    @property
    def _shares_guards(self) -> bool:
        return True

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        # Operands that already require gradients are being differentiated a second time.
        nested = any(tensor.requires_grad for tensor in [*primals, *cotangents])
        primals = [p if p.requires_grad else p.detach().requires_grad_() for p in primals]
        pairs = [(y, dy) for y, dy in zip(function(*primals), cotangents) if y.requires_grad]
        found = [None] * len(primals)
        if pairs:
            outputs, cotangents = zip(*pairs)
            found = torch.autograd.grad(
                outputs, primals, cotangents, create_graph=nested, allow_unused=True
            )
        note_unconnected(self, found)
        return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

    def linearized(self, function: Function, primals: Sequence[Any]) -> Linearized:
        outputs = function(*(primal.requires_grad_() for primal in primals))

        def pull(cotangents: Sequence[Any], again: bool) -> list[Any]:
            pairs = [(y, dy) for y, dy in zip(outputs, cotangents) if y.requires_grad]
            found = leaf_gradients(pairs, primals, again) if pairs else [None] * len(primals)
            note_unconnected(self, found)
            return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

        return outputs, pull

    @property
    def records_every_call(self) -> bool:
        """A user's op may take another path where its operands need no gradient."""
        return self.custom

    @contextlib.contextmanager
    def in_mode(self, mode: str) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for name in "no_grad", "inference_mode":
                if name in mode:
                    stack.enter_context(getattr(torch, name, torch.no_grad)())
            yield

    def rehearse(self, conv: Conv, name: str, tensors: list[Any]) -> None:
        with contextlib.ExitStack() as stack:
            if hasattr(torch.autograd, "set_multithreading_enabled"):
                stack.enter_context(torch.autograd.set_multithreading_enabled(False))
            if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            self.perform(conv, name, tensors)

    def negated(self, weight: Any) -> Any:
        with torch.no_grad():
            weight[first_members(weight.stride())].neg_()
        # Inside a caller's autocast, the casts of the old weights would live on.
        getattr(torch, "clear_autocast_cache", list)()
        return weight

    def scaled(self, tensor: Any, factor: float) -> Any:
        return tensor.detach() * factor

    def differentiable(self, conv: Conv, gradients: Sequence[Any]) -> Sequence[Any]:
        if is_not_differentiable(conv, gradients):
            raise Unsupported("the backward pass is not itself differentiable")
        return gradients

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        from torch.autograd import forward_ad

        with forward_ad.dual_level():
            duals = map(forward_ad.make_dual, primals, tangents)
            y, tangent = forward_ad.unpack_dual(function(*duals)[0])
        return torch.zeros_like(y) if tangent is None else tangent

    def lacks_rule(self, operation: str, function: Function, primals: Sequence[Any]) -> list[bool]:
        """Whether the output depends on an operand in reverse mode, and not in forward mode."""
        from torch.autograd import forward_ad

        def is_dropped(place: int) -> bool:
            before, primal, after = primals[:place], primals[place], primals[place + 1 :]
            with forward_ad.dual_level():
                (y,) = function(*before, forward_ad.make_dual(primal, primal.clone()), *after)
                if forward_ad.unpack_dual(y).tangent is not None:
                    return False
            return bool(function(*before, primal.detach().requires_grad_(), *after)[0].grad_fn)

        return [operation == "forward_mode" and is_dropped(n) for n in range(len(primals))]

    def vmap(self, function: Function, stacks: Sequence[Any]) -> Any:
        if not hasattr(torch, "func"):
            raise Unsupported("this release has no torch.func")
        return torch.func.vmap(function)(*stacks)

    def mappable(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        # The output has a call of its own, as torch.func.vjp changes how vmap dispatches it.
        function, primals = self.partial(conv, x, w, b)
        return [*function(*primals), *torch.func.vjp(function, *primals)[1]([dy])]

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        if self.custom or int(torch.__version__.split(".")[0]) < 2:
            return None
        return super().output_shape(conv, x, w, b)

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[int]:
        return tuple(self.eager(conv)(*(t if t is None else t.to("meta") for t in (x, w, b))).shape)

    def remark(self, conv: Conv) -> str:
        last = [role for role in ("input", "kernel") if self.channels_last(conv, role)]
        return f", {' and '.join(last)} in channels-last memory" if last else ""


def first_members(strides: Sequence[int]) -> tuple[slice, ...]:
    """A broadcast is written through its first member alone."""
    return tuple(slice(None if stride else 1) for stride in strides)
