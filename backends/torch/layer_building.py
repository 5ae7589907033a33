"""Gives a fresh PyTorch layer for a case: one that the user's class builds, or a copy of theirs."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import torch

from conformance import Conv
from conformance.model.adapter import CannotCheck, Inexpressible, WrongSignature
from conformance.model.call_text import read_call
from conformance.model.geometry import SIZE_KEEPING, formula_output

from ..base.calls import Call
from ..base.layers import LayerStandIn, one_if_equal
from .copying import copy_of
from .derived import managed_names
from .function import TorchStandIn


class LayerBuilder(LayerStandIn, TorchStandIn):
    optional: ClassVar = {**TorchStandIn.optional, "padding_mode": {"padding_mode": "zeros"}}
    # Whether the class has been seen to pad though it was built without padding.
    _pads_unasked = False

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self._geometry: dict[str, Any] = {}
        if isinstance(self.subject, torch.nn.Module):
            if _is_lazy(self.subject):
                raise CannotCheck("the layer is lazy and has no weights yet; call it once first")
            self._geometry = self._pinned(self._model())
            self._signature = None
        elif "(" in self.like:
            raise TypeError("like is a layer that is built, so the subject must be one too")

    def _model(self) -> Any:
        """The built layer that the subject is like."""
        name = self.like.partition("(")[0]
        kind = getattr(torch.nn, name.rpartition(".")[2])
        if "(" in self.like:
            arguments, keywords = read_call(self.like)
            return kind(*arguments, **{**keywords, "device": "meta"})
        if not isinstance(self.subject, kind):
            raise TypeError(f"for a layer that is built, give like with its arguments: {name}(...)")
        return self.subject

    def _pinned(self, model: Any) -> dict[str, Any]:
        layer: Any = self.subject
        weights = [p for p in layer.parameters() if p.is_floating_point()]
        if not weights:
            raise WrongSignature("the layer has no kernel, as it has no parameter")
        kernel = max(weights, key=lambda parameter: parameter.numel())
        self.device = kernel.device
        self._kernel_last = (
            kernel.dim() > 2 and not kernel.is_contiguous() and kernel.stride(1) == 1
        )
        entries = {key: getattr(model, key) for key in ("in_channels", "out_channels", "groups")}
        entries.update({key: [list(getattr(model, key))] for key in ("stride", "dilation")})
        entries.update(kernel=[list(model.kernel_size)], padding_mode=model.padding_mode)
        entries.update(output_padding=[list(model.output_padding)])
        entries["bias"] = model.bias is not None or "bias" in self.functions
        if isinstance(model.padding, str):
            entries["padding"] = model.padding
        else:
            entries["padding_before"] = entries["padding_after"] = [list(model.padding)]
        biases = [p for p in weights if p.shape == (model.out_channels,)]
        if len(biases) < 2 and bool(biases) != entries["bias"] and not self.derives(layer):
            has = "has no" if entries["bias"] else "has a"
            raise WrongSignature(f"unlike {self.like}, the layer {has} bias")
        entries["dtype"] = str(kernel.dtype).partition(".")[2]
        return {**entries, "kernel_layout": "native", "expect": {"not": "rejected"}}

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "geometry": self._geometry}

    def derives(self, layer: Any) -> bool:
        return bool(self.functions or managed_names(layer))

    def channels_last(self, conv: Conv, role: str) -> bool:
        """The weights of a built layer stay as they lie."""
        if self._geometry and role.startswith("kernel"):
            return bool(self._kernel_last)
        return super().channels_last(conv, role)

    def arguments(self, conv: Conv) -> dict[str, Any]:
        if conv.padding_name != "same" or conv.transposed:
            return super().arguments(conv)
        common = {"stride": conv.stride, "dilation": conv.dilation, "groups": conv.groups}
        return {"padding": "same", **common}

    def construction(self, conv: Conv, bias: bool) -> Call:
        conv = conv.bare
        if not (self.pads_itself and conv.padding_name in SIZE_KEEPING and self._pads(conv, bias)):
            return self._with_padding(conv, bias)
        return self._without_padding(conv, bias)

    def _with_padding(self, conv: Conv, bias: bool) -> Call:
        call = self.layer_call(conv, **({"bias": bias} if self._takes("bias") else {}))
        keywords = {name: one_if_equal(value) for name, value in call.kwargs.items()}
        named = self._signature and self._signature.parameters.get("padding_mode")
        if conv.padding_mode == "zeros" and named and named.default == "constant":
            # That is F.pad's word for the same.
            del keywords["padding_mode"]
        # A lazy layer learns its input's channels from its first call.
        lazy = next(iter(self._signature.parameters), "") if self._signature else ""
        sizes = call.args[1:] if lazy == "out_channels" else call.args
        return Call(call.function, *map(one_if_equal, sizes), **keywords)

    def _without_padding(self, conv: Conv, bias: bool) -> Call:
        call = self._with_padding(_unpadded(conv), bias)
        for name in "padding", "output_padding":
            call.kwargs.pop(name, None)
        if not self._takes("padding_mode"):
            call.kwargs.pop("padding_mode", None)
        return call

    def _pads(self, conv: Conv, bias: bool) -> bool:
        """Whether the class pads without being asked to. One that takes a padding is tried."""
        if self._pads_unasked or not self._takes("padding"):
            return True
        named = self._signature and self._signature.parameters.get("padding")
        if not named or named.default == 0:
            with contextlib.suppress(Exception), torch.no_grad():
                layer = self._built(conv, self._without_padding(conv, bias))
                sizes = tuple(layer(self._zeros(conv)).shape[2:])
                self._pads_unasked = sizes != formula_output(_unpadded(conv))
                return self._pads_unasked or sizes == conv.output
        return False

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        return super().is_default(conv, name, (value,) if type(value) is int else value)

    def fresh_layer(self, conv: Conv, bias: bool) -> Any:
        if self._geometry:
            layer = copy_of(self.subject)
        else:
            layer = self._built(conv, self.construction(conv, bias))
        layer.train()
        return layer

    def _built(self, conv: Conv, construction: Call) -> Any:
        call = self.subject_call(conv.bare, construction, bias=True)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            try:
                layer = call.run(subject=self.subject)
            except ValueError as error:
                if "padding='same' is not supported for strided" in str(error):
                    raise Inexpressible(str(error)) from None
                raise
            if not isinstance(layer, torch.nn.Module):
                kind = type(layer).__name__
                raise WrongSignature(f"like is a layer, but the subject made a {kind}")
            layer = layer.to(self.device, getattr(torch, conv.dtype))
            if _is_lazy(layer):
                with torch.no_grad():
                    layer(self._zeros(conv))
        return layer

    def _zeros(self, conv: Conv) -> Any:
        return torch.zeros(
            conv.shape("input"), dtype=getattr(torch, conv.dtype), device=self.device
        )

    def describe(self, conv: Conv) -> str:
        if self._geometry:
            return f"{type(self.subject).__name__}(x){self.remark(conv)}"
        call = self.construction(conv, bias=True)
        call.kwargs.pop("bias", None)
        return f"{self.shown(conv.bare, call)}(x){self.remark(conv)}"


def _unpadded(conv: Conv) -> Conv:
    return replace(conv, padding_name="valid", padding=((0, 0),) * conv.rank)


def _is_lazy(layer: Any) -> bool:
    return any(map(torch.nn.parameter.is_lazy, layer.parameters()))
