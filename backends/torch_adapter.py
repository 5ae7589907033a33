"""PyTorch: torch.nn.functional under autograd, torch.nn.grad, and torch.compile."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np
import torch
from torch.autograd import forward_ad

from conformance import Conv, Unsupported
from conformance.adapter import NotChecked
from conformance.layouts import Layouts, canonical_letters
from conformance.worker.methods import OPERANDS
from conformance.worker.views import strided

from .autodiff import AutodiffAdapter, Function, require_dtype
from .calls import DY, B, Call, Description, W, X, symmetric_padding

if TYPE_CHECKING:
    from conformance.adapter import Array


class TorchAdapter(AutodiffAdapter):
    """Options: `device`, `onednn` (default true) and `tf32` (default false)."""

    script = "torch"
    namespace = {"torch": torch, "F": torch.nn.functional}
    refusals: tuple[str, ...] = (
        r"RuntimeError: (negative padding is not supported)",
        r"Error: (\"\w+\" not implemented for '\w+')",
        r"NotImplementedError: (Trying to use forward AD with \w+ that does not support it)",
        r"NotImplementedError: (You must implement the jvp function for custom autograd.Function)",
        r"RuntimeError: (trying to differentiate twice a function that was marked)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.device = torch.device(self.options.get("device", "cpu"))
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise Unsupported(f"torch {torch.__version__} finds no CUDA device on this machine")
        torch.backends.mkldnn.enabled = self.options.get("onednn", True)
        if self.device.type == "cuda":
            tf32 = self.options.get("tf32", False)
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32

    def refusals_for(self, conv: Conv, method: str) -> tuple[str, ...]:
        # Forward mode gives a tangent its primal's strides, which a broadcast cannot hold.
        overlap = r"unsupported operation: (more than one element of the written-to tensor)"
        applies = method == "forward_mode" and "broadcast" in conv.memory.values()
        return self.refusals + (overlap,) * applies

    def versions(self) -> dict[str, str]:
        return {"torch": torch.__version__}

    def threads(self) -> int:
        return int(torch.get_num_threads())

    def layouts(self, conv: Conv) -> Layouts:
        """Axes are always in canonical order; channels last is a memory format."""
        return Layouts(conv, *canonical_letters(conv.rank, conv.transposed))

    def call(self, conv: Conv) -> Call:
        common = {"stride": conv.stride, "dilation": conv.dilation, "groups": conv.groups}
        if conv.transposed:
            amounts, extra = symmetric_padding(conv, "PyTorch")
            function = f"F.conv_transpose{conv.rank}d"
            return Call(function, X, W, B, padding=amounts, output_padding=extra, **common)
        # PyTorch's "same" is for stride 1 only.
        named = conv.padding_name == "valid" or (conv.padding_name, max(conv.stride)) == ("same", 1)
        padding = conv.padding_name if named else symmetric_padding(conv, "PyTorch")[0]
        if conv.padding_mode == "zeros":
            return Call(f"F.conv{conv.rank}d", X, W, B, padding=padding, **common)
        sizes, module = (
            (conv.in_channels, conv.out_channels, conv.kernel),
            f"torch.nn.Conv{conv.rank}d",
        )
        return Call(module, *sizes, padding=padding, padding_mode=conv.padding_mode, **common)

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.prepared(conv)(x, w, b)

    def prepared(self, conv: Conv) -> Any:
        """The call as a plain function of (x, w, b), which a compiler can trace."""
        call = self.call(conv)
        if conv.padding_mode == "zeros":
            function = getattr(torch.nn.functional, call.function[2:])
            return lambda x, w, b: function(x, w, b, **call.kwargs)
        module = call.run(**self.namespace)
        del module.weight, module.bias

        def through_module(x: Any, w: Any, b: Any) -> Any:
            module.weight, module.bias = w, b
            return module(x)

        return through_module

    def channels_last(self, conv: Conv, role: str) -> bool:
        if role.startswith("kernel") and conv.kernel_layout != "native":
            canonical = self.layouts(conv).kernel
            last = canonical[0] + canonical[2:] + canonical[1]
            if conv.kernel_layout in (canonical, last):
                return conv.kernel_layout == last
        return conv.layout == "channels_last" and not role.startswith("bias")

    def tensor(self, conv: Conv, role: str, array: Array) -> Any:
        def convert(storage: Array) -> Any:
            tensor = torch.tensor(storage, dtype=getattr(torch, conv.dtype), device=self.device)
            if not self.channels_last(conv, role):
                return tensor
            if conv.rank == 1:
                return tensor.transpose(1, 2).contiguous().transpose(1, 2)
            return tensor.to(
                memory_format=torch.channels_last if conv.rank == 2 else torch.channels_last_3d
            )

        view = conv.memory.get(role, "contiguous")
        return strided(view, array, convert, torch.transpose, torch.broadcast_to)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        tensor = tensor.detach().cpu()
        array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
        return array

    def hand_back(self, conv: Conv, role: str, tensor: Any, array: Array) -> None:
        if array.flags.writeable:
            np.copyto(array, self.array(conv, tensor))

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        # Operands that already require gradients are being differentiated a second time.
        nested = any(tensor.requires_grad for tensor in [*primals, *cotangents])
        primals = [p if p.requires_grad else p.detach().requires_grad_() for p in primals]
        outputs = function(*primals)
        gradients = torch.autograd.grad(
            outputs, primals, cotangents, create_graph=nested, allow_unused=True
        )
        return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, gradients)]

    def differentiable(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not all(gradient.requires_grad for gradient in gradients):
            raise Unsupported("the backward pass is not itself differentiable")
        return gradients

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        with forward_ad.dual_level():
            y, tangent = forward_ad.unpack_dual(
                function(*map(forward_ad.make_dual, primals, tangents))[0]
            )
        return torch.zeros_like(y) if tangent is None else tangent

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        if self.custom or int(torch.__version__.split(".")[0]) < 2:
            return None
        meta = [t if t is None else t.to("meta") for t in self.tensors(conv, OPERANDS, [x, w, b])]
        with self.refusing(conv, "output_shape"):
            return tuple(self.prepared(conv)(*meta).shape)

    def description(self, conv: Conv) -> Description:
        described = super().description(conv)
        last = [role for role in ("input", "kernel") if self.channels_last(conv, role)]
        note = f", {' and '.join(last)} in channels-last memory" if last else ""
        return described._replace(facts={"channels_last": last}, note=note)


class TorchGradOpsAdapter(TorchAdapter):
    """The functions of torch.nn.grad. It has none for the bias, which autograd supplies."""

    def calls(self, conv: Conv) -> dict[str, Call]:
        if conv.transposed or conv.padding_mode != "zeros":
            raise Unsupported("torch.nn.grad has no transposed convolution and no padding modes")
        padding = symmetric_padding(conv, "torch.nn.grad")[0]
        common = {
            "stride": conv.stride,
            "padding": padding,
            "dilation": conv.dilation,
            "groups": conv.groups,
        }
        prefix = f"torch.nn.grad.conv{conv.rank}d"
        input_size = (conv.batch, conv.in_channels, *conv.input)
        weight_size = (conv.out_channels, conv.in_channels // max(conv.groups, 1), *conv.kernel)
        return {
            "forward": self.call(conv),
            "input": Call(f"{prefix}_input", input_size, W, DY, **common),
            "kernel": Call(f"{prefix}_weight", X, weight_size, DY, **common),
        }

    def prepared(self, conv: Conv) -> Any:
        """A forward pass whose gradients torch.nn.grad lacks would only repeat `torch`."""
        self.calls(conv)
        return super().prepared(conv)

    def gradients(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        calls = self.calls(conv)
        return [
            calls[role].run(**self.namespace, x=x, w=w, dy=dy)
            if role in calls
            else self.vjp(lambda b: [self.convolve(conv, x, w, b)], [b], [dy])[0]
            for role in conv.wrt
        ]


class TorchCompileAdapter(TorchAdapter):
    """torch.compile, with proof on every call that the compiled code is what ran."""

    refusals = (
        *TorchAdapter.refusals,
        r"RuntimeError: (torch.compile with \w+ does not currently support double backward)",
        r"got RuntimeError\('(negative padding is not supported)",
    )
    _compiled: tuple[Conv, Any] | None = None

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        if not self._compiled or self._compiled[0] != conv:
            eager = self.prepared(conv)
            # Without a reset, a few recompiles use up the limit and the rest run eagerly.
            torch.compiler.reset()
            self._compiled = conv, self._compile(eager)
        return self._compiled[1](x, w, b)

    def forward_mode(self, conv: Conv, *arrays: Array | None) -> Array:
        eager = self.prepared(conv)
        chosen = [index for index, role in enumerate(OPERANDS) if role in conv.wrt]

        def tangent(*tensors: Any) -> Any:
            def function(*primals: Any) -> Any:
                operands = list(tensors[:3])
                for index, primal in zip(chosen, primals):
                    operands[index] = primal
                return eager(*operands)

            primals, tangents = (tuple(tensors[first + i] for i in chosen) for first in (0, 3))
            return [torch.func.jvp(function, primals, tangents)[1]]

        torch.compiler.reset()
        compiled = self._compile(tangent)
        y: Array = self.evaluate(conv, "forward_mode", compiled, arrays, ["output"])[0]
        return y

    @staticmethod
    def _compile(function: Any) -> Any:
        def witnessed(*tensors: Any) -> tuple[Any, bool]:
            return function(*tensors), torch.compiler.is_compiling()

        compiled = torch.compile(witnessed, fullgraph=True, dynamic=False)

        def proven(*tensors: Any) -> Any:
            result, was_compiled = compiled(*tensors)
            if not was_compiled:
                raise NotChecked(
                    "torch.compile fell back to eager, so nothing compiled was checked"
                )
            return result

        return proven

    def description(self, conv: Conv) -> Description:
        described = super().description(conv)
        return described._replace(
            facts={**described.facts, "compile": True},
            note=f"{described.note}, under torch.compile",
        )
