"""PyTorch: torch.nn.functional under autograd, torch.nn.grad, and torch.compile."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np
import torch

from conformance import Conv, Unsupported
from conformance.model.adapter import NotChecked
from conformance.model.dtypes import is_carried
from conformance.model.layouts import Layouts
from conformance.model.roles import base
from conformance.worker.fresh import guarded_tensor
from conformance.worker.service import arena_of

from . import listing
from .autodiff import BatchingAdapter
from .calls import DY, B, Call, Name, W, X, padding_name, require_symmetric, symmetric_padding
from .framework import Function, per_case, require_dtype

if TYPE_CHECKING:
    from conformance.model.adapter import Array
    from conformance.worker.views import Placement


class TorchAdapter(BatchingAdapter):
    """Options: `device`, `onednn` (default true) and `tf32` (default false)."""

    title = "PyTorch"
    underneath = ("torch",)
    validates_shapes = True
    option_names: tuple[str, ...] = ("device", "onednn", "tf32")
    namespace = {"torch": torch, "F": torch.nn.functional}
    refusals: tuple[str, ...] = (
        r"RuntimeError: (negative padding is not supported)",
        r"Error: (\"\w+\" not implemented for '\w+')",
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
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.device = torch.device(self.options.get("device", "cpu"))
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise Unsupported(f"torch {torch.__version__} finds no CUDA device on this machine")
        if "onednn" in self.options:
            torch.backends.mkldnn.enabled = self.options["onednn"]
        if self.device.type == "cuda":
            tf32 = self.options.get("tf32", False)
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32

    def found_device(self) -> str:
        return str(torch.ones(1, device=self.device).add(1).device)

    def preamble(self, conv: Conv) -> list[str]:
        lines = ["import torch, torch.nn.functional as F"]
        lines.append(f"torch.set_num_threads({self.threads()})")
        if not torch.backends.mkldnn.enabled:
            lines.append("torch.backends.mkldnn.enabled = False")
        if self.device.type == "cuda":
            switches = "torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32"
            lines.append(f"{switches} = {torch.backends.cudnn.allow_tf32}")
        return lines

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        if operation == "forward_mode" and "broadcast" in conv.memory.values():
            # Forward mode gives a tangent its primal's strides, which a broadcast cannot hold.
            overlap = r"unsupported operation: (more than one element of the written-to tensor)"
            return (*self.refusals, overlap)
        return super().refusals_for(conv, operation)

    def versions(self) -> dict[str, str]:
        return {"torch": torch.__version__}

    def threads(self) -> int:
        return int(torch.get_num_threads())

    def layouts(self, conv: Conv) -> Layouts:
        """Axes are always in canonical order; channels last is a memory format."""
        return Layouts.canonical_for(conv)

    def call(self, conv: Conv) -> Call:
        common = {"stride": conv.stride, "dilation": conv.dilation, "groups": conv.groups}
        if conv.transposed:
            amounts, extra = require_symmetric(conv, "PyTorch")
            function = f"F.conv_transpose{conv.rank}d"
            return Call(function, X, W, B, padding=amounts, output_padding=extra, **common)
        # PyTorch's "same" is for stride 1 only, and is its one way to pad the ends differently.
        names = ["valid", "same"] if max(conv.stride) == 1 else ["valid"]
        named = conv.padding_name in names or not symmetric_padding(conv)
        padding: Any = named and padding_name(conv, *names)
        padding = padding or require_symmetric(conv, "PyTorch")[0]
        if conv.padding_mode == "zeros":
            return Call(f"F.conv{conv.rank}d", X, W, B, padding=padding, **common)
        sizes = conv.in_channels, conv.out_channels, conv.kernel
        module = f"torch.nn.Conv{conv.rank}d"
        return Call(module, *sizes, padding=padding, padding_mode=conv.padding_mode, **common)

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.eager(conv)(x, w, b)

    @per_case
    def eager(self, conv: Conv) -> Any:
        """The call as a plain function of (x, w, b), which a compiler can trace."""
        call = self.call(conv)
        if conv.padding_mode != "zeros":
            return self.with_weights(self.module(conv))
        function = getattr(torch.nn.functional, call.function[2:])
        return lambda x, w, b: function(x, w, b, **call.kwargs)

    def module(self, conv: Conv) -> Any:
        # On the meta device it draws no random weights, which would move the global generator.
        call = self.call(conv)
        return Call(call.function, *call.args, **call.kwargs, device="meta").run(**self.namespace)

    def with_weights(self, module: Any) -> Any:
        del module.weight, module.bias

        def through_module(x: Any, w: Any, b: Any) -> Any:
            module.weight, module.bias = w, b
            return module(x)

        return through_module

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        call = self.call(conv)
        if conv.padding_mode == "zeros":
            eager = listing.function("eager()", f"return lambda x, w, b: {call}")
            return {**super().written_out(conv, bias), "eager": eager}
        return {"eager": listing.function("eager()", f"return self.with_weights({call})")}

    def channels_last(self, conv: Conv, role: str) -> bool:
        if base(role) == "kernel" and conv.kernel_layout != "native":
            canonical = self.layouts(conv).kernel
            last = canonical[0] + canonical[2:] + canonical[1]
            if conv.kernel_layout in (canonical, last):
                return conv.kernel_layout == last
        return conv.layout == "channels_last" and base(role) != "bias"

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
        # A broadcast is written through its first member alone.
        first = tuple(slice(None if stride else 1) for stride in placement.strides)
        tensor[first].copy_(torch.from_numpy(np.array(array[first])))
        return tensor

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call:
        shape, strides, offset, _ = placement
        return Call("torch.as_strided", storage, shape, strides, offset)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        if is_carried(conv.dtype):
            tensor = tensor.float()
        return np.asarray(tensor.detach().cpu().numpy())

    def hand_back(self, conv: Conv, role: str, tensor: Any, array: Array) -> None:
        if array.flags.writeable:
            np.copyto(array, self.array(conv, tensor))

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        # Operands that already require gradients are being differentiated a second time.
        nested = any(tensor.requires_grad for tensor in [*primals, *cotangents])
        primals = [p if p.requires_grad else p.detach().requires_grad_() for p in primals]
        found = torch.autograd.grad(
            function(*primals), primals, cotangents, create_graph=nested, allow_unused=True
        )
        return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, found)]

    def differentiable(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not all(gradient.requires_grad for gradient in gradients):
            raise Unsupported("the backward pass is not itself differentiable")
        return gradients

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        from torch.autograd import forward_ad

        with forward_ad.dual_level():
            duals = map(forward_ad.make_dual, primals, tangents)
            y, tangent = forward_ad.unpack_dual(function(*duals)[0])
        return torch.zeros_like(y) if tangent is None else tangent

    def vmap(self, function: Function, stacks: Sequence[Any]) -> Any:
        if not hasattr(torch, "func"):
            raise Unsupported("this release has no torch.func")
        return torch.func.vmap(function)(*stacks)

    def mappable(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        function, primals = self.partial(conv, x, w, b)
        outputs, pullback = torch.func.vjp(function, *primals)
        return [*outputs, *pullback([dy])]

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        if self.custom or int(torch.__version__.split(".")[0]) < 2:
            return None
        return super().output_shape(conv, x, w, b)

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[int]:
        return tuple(self.eager(conv)(*(t if t is None else t.to("meta") for t in (x, w, b))).shape)

    def remark(self, conv: Conv) -> str:
        last = [role for role in ("input", "kernel") if self.channels_last(conv, role)]
        return f", {' and '.join(last)} in channels-last memory" if last else ""


class TorchGradOpsAdapter(TorchAdapter):
    """The functions of torch.nn.grad. It has none for the bias, which autograd supplies."""

    per_sample = None  # type: ignore[assignment]

    def calls(self, conv: Conv) -> list[Call]:
        """The forward call, then those for the input's and the kernel's gradient."""
        if conv.transposed or conv.padding_mode != "zeros":
            raise Unsupported("torch.nn.grad has no transposed convolution and no padding modes")
        common = {
            "stride": conv.stride,
            "padding": require_symmetric(conv, "torch.nn.grad")[0],
            "dilation": conv.dilation,
            "groups": conv.groups,
        }
        prefix = f"torch.nn.grad.conv{conv.rank}d"
        input_size = (conv.batch, conv.in_channels, *conv.input)
        weight_size = (conv.out_channels, conv.in_channels // max(conv.groups, 1), *conv.kernel)
        return [
            self.call(conv),
            Call(f"{prefix}_input", input_size, W, DY, **common),
            Call(f"{prefix}_weight", X, weight_size, DY, **common),
        ]

    def eager(self, conv: Conv) -> Any:
        """A forward pass whose gradients torch.nn.grad lacks would only repeat `torch`."""
        self.calls(conv)
        return super().eager(conv)

    def direct_calls(self, conv: Conv) -> list[Call]:
        return [c for role, c in zip(("input", "kernel"), self.calls(conv)[1:]) if role in conv.wrt]

    def direct_gradients(self, conv: Conv, x: Any, w: Any, dy: Any) -> list[Any]:
        return [call.run(**self.namespace, x=x, w=w, dy=dy) for call in self.direct_calls(conv)]

    def gradients(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        found = self.direct_gradients(conv, x, w, dy)
        if "bias" in conv.wrt:
            found += self.vjp(lambda b: [self.convolve(conv, x, w, b)], [b], [dy])
        return found

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        direct = listing.function("direct_gradients(x, w, dy)", f"return {self.direct_calls(conv)}")
        return {**super().written_out(conv, bias), "direct_gradients": direct}


class TorchCompileAdapter(TorchAdapter):
    """torch.compile, with proof on every call that the compiled code is what ran."""

    per_sample = None  # type: ignore[assignment]
    refusals = (
        *TorchAdapter.refusals,
        r"RuntimeError: (torch.compile with \w+ does not currently support double backward)",
        r"got RuntimeError\('(negative padding is not supported)",
    )

    def next_case(self) -> None:
        # Without a reset, a few recompiles use up the limit and the rest run eagerly.
        torch.compiler.reset()

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.compiled_call(conv)(x, w, b)

    @per_case
    def compiled_call(self, conv: Conv) -> Any:
        return self.proven(self.eager(conv))

    def forward_mode_step(self, conv: Conv, x: Any, w: Any, b: Any, *tangents: Any) -> list[Any]:
        call = self.eager(conv)
        moved = [place for place, tangent in enumerate(tangents) if tangent is not None]

        def tangent(operands: Any, directions: Any) -> Any:
            def function(*primals: Any) -> Any:
                given = list(operands)
                for place, primal in zip(moved, primals):
                    given[place] = primal
                return call(*given)

            return torch.func.jvp(function, tuple(operands[n] for n in moved), directions)[1]

        return [self.proven(tangent)((x, w, b), tuple(tangents[place] for place in moved))]

    def proven(self, function: Any) -> Any:
        def witnessed(*tensors: Any) -> tuple[Any, bool]:
            return function(*tensors), torch.compiler.is_compiling()

        optimised = torch.compile(witnessed, fullgraph=True, dynamic=False)

        def checked(*tensors: Any) -> Any:
            result, was_compiled = optimised(*tensors)
            if not was_compiled:
                raise NotChecked("torch.compile fell back to eager, so it was not checked")
            return result

        return checked

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {"eager": super().written_out(conv, bias)["eager"]}

    def remark(self, conv: Conv) -> str:
        return f"{super().remark(conv)}, under torch.compile"
