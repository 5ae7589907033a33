"""A user's layer, or its class, that stands in for one of torch.nn's convolutions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch

from conformance import Conv
from conformance.model.adapter import Array, Inexpressible, WrongSignature
from conformance.model.call_text import read_call

from ..base.calls import Call
from ..base.framework import per_case
from ..base.weights import one_if_equal, weight_named
from .function import TorchStandIn


class TorchLayer(TorchStandIn):
    """The case's tensors stand in for the layer's parameters during a call, and no longer."""

    optional: ClassVar = {**TorchStandIn.optional, "padding_mode": {"padding_mode": "zeros"}}

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self._geometry: dict[str, Any] = {}
        if isinstance(self.subject, torch.nn.Module):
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
        kernel = dict(layer.named_parameters())[_named(layer, "kernel", model.weight.shape)]
        self.device = kernel.device
        entries = {key: getattr(model, key) for key in ("in_channels", "out_channels", "groups")}
        entries.update({key: [list(getattr(model, key))] for key in ("stride", "dilation")})
        entries.update(kernel=[list(model.kernel_size)], padding_mode=model.padding_mode)
        entries.update(output_padding=[list(model.output_padding)], bias=model.bias is not None)
        if isinstance(model.padding, str):
            entries["padding"] = model.padding
        else:
            entries["padding_before"] = entries["padding_after"] = [list(model.padding)]
        if bool(_named(layer, "bias", [model.out_channels])) != entries["bias"]:
            has = "has no" if entries["bias"] else "has a"
            raise WrongSignature(f"unlike {self.like}, the layer {has} bias")
        entries["dtype"] = str(kernel.dtype).partition(".")[2]
        return {**entries, "kernel_layout": "native", "expect": {"not": "rejected"}}

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "geometry": self._geometry, "fuses_bias": True}

    def channels_last(self, conv: Conv, role: str) -> bool:
        """The weights of a built layer stay as they lie."""
        pinned = self._geometry and role.startswith("kernel")
        return not pinned and super().channels_last(conv, role)

    def arguments(self, conv: Conv) -> dict[str, Any]:
        if conv.padding_name != "same" or conv.transposed:
            return super().arguments(conv)
        common = {"stride": conv.stride, "dilation": conv.dilation, "groups": conv.groups}
        return {"padding": "same", **common}

    def construction(self, conv: Conv, bias: bool) -> Call:
        call = self.layer_call(conv.bare, **({"bias": bias} if self._takes("bias") else {}))
        keywords = {name: one_if_equal(value) for name, value in call.kwargs.items()}
        named = self._signature and self._signature.parameters.get("padding_mode")
        if conv.padding_mode == "zeros" and named and named.default == "constant":
            # That is F.pad's word for the same.
            del keywords["padding_mode"]
        return Call(call.function, *map(one_if_equal, call.args), **keywords)

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        return super().is_default(conv, name, (value,) if type(value) is int else value)

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        """Also builds the layer, as vmap allows no random weights to be drawn inside it."""
        kernel, bias = arrays[1], arrays[2]
        assert kernel is not None
        self._layer = self.subject if self._geometry else self.built(conv, bias)
        shape = conv.shape("kernel")
        if kernel.shape[-len(shape) :] != shape:
            raise Inexpressible("a layer makes a kernel of the shape that fits")
        self._names = (
            _named(self._layer, "kernel", shape),
            _named(self._layer, "bias", conv.shape("bias")),
        )
        if bias is not None and not (self._names[1] and bias.shape[-1] == conv.out_channels):
            raise Inexpressible("the layer has no such bias")
        return super().tensors(conv, roles, arrays)

    @per_case
    def built(self, conv: Conv, b: Array | None) -> Any:
        call = self.subject_call(conv.bare, self.construction(conv, b is not None), bias=True)
        try:
            with torch.random.fork_rng(devices=[]):
                layer = call.run(subject=self.subject)
        except ValueError as error:
            if "padding='same' is not supported for strided" in str(error):
                raise Inexpressible(str(error)) from None
            raise
        if not isinstance(layer, torch.nn.Module):
            raise WrongSignature(f"like is a layer, but the subject made a {type(layer).__name__}")
        return layer.to(self.device, getattr(torch, conv.dtype))

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        layer: Any = self._layer
        kernel, bias = self._names
        # A call may update a buffer.
        tensors = {name: buffer.clone() for name, buffer in layer.named_buffers()}
        tensors.update({name: p.detach() for name, p in layer.named_parameters()})
        tensors[kernel] = w
        if bias:
            tensors[bias] = torch.zeros_like(tensors[bias]) if b is None else b
        keywords = {} if residual is None else {"residual": residual}
        return torch.func.functional_call(layer, tensors, (x,), keywords)

    def describe(self, conv: Conv) -> str:
        if self._geometry:
            return f"{type(self.subject).__name__}(x){self.remark(conv)}"
        call = self.construction(conv, bias=True)
        call.kwargs.pop("bias", None)
        return f"{self.shown(conv.bare, call)}(x){self.remark(conv)}"


def _named(layer: Any, role: str, shape: Sequence[int]) -> Any:
    return weight_named({name: p.shape for name, p in layer.named_parameters()}, role, shape)
