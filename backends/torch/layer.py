"""A user's layer, or its class, that stands in for one of torch.nn's convolutions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import torch

from conformance import Conv
from conformance.model.adapter import Array, CannotCheck, Inexpressible, WrongSignature
from conformance.model.call_text import read_call
from conformance.model.usages import RESIZED, RESUMED, UPDATED
from conformance.worker.service import arena_of

from ..base.calls import Call
from ..base.layers import LayerStandIn, one_if_equal, weight_named
from ..base.usages import Tensors
from .adapter import first_members
from .copying import copy_of
from .function import TorchStandIn


class TorchLayer(LayerStandIn, TorchStandIn):
    """Each request gets a layer of its own: one that the class builds, or a copy of the user's.
    That layer gets the weights in place, in training mode, as from a checkpoint or an optimiser."""

    inference_modes = ("eval() and no_grad", "eval() and inference_mode")
    mixed_modes = ("eval()", "no_grad")
    # The layers of the current request. The first is the one whose results count.
    _layers: list[Any] = []
    optional: ClassVar = {**TorchStandIn.optional, "padding_mode": {"padding_mode": "zeros"}}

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
        # A lazy layer learns its input's channels from its first call.
        lazy = next(iter(self._signature.parameters), "") if self._signature else ""
        sizes = call.args[1:] if lazy == "out_channels" else call.args
        return Call(call.function, *map(one_if_equal, sizes), **keywords)

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        return super().is_default(conv, name, (value,) if type(value) is int else value)

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        """Also builds the layer, as vmap allows no random weights to be drawn inside it."""
        kernel, bias = arrays[1], arrays[2]
        assert kernel is not None
        shape = conv.shape("kernel")
        if kernel.shape[-len(shape) :] != shape:
            raise Inexpressible("a layer makes a kernel of the shape that fits")
        x, w, b, *others = super().tensors(conv, roles, arrays)
        if arena_of(self).usage == RESIZED and self._layers:
            del self._layers[1:]
            w, own_bias = self._weights_of(self._layers[0])
            return [x, w, None if b is None else own_bias, *others]
        self._layers = []
        layer = self._new_layer(conv, b is not None, x)
        if bias is not None and not (self._names[1] and bias.shape[-1] == conv.out_channels):
            raise Inexpressible("the layer has no such bias")
        # Under any other transform than a backward pass, the tensors stand in for the parameters.
        if not any({"stack", "tangent"} & set(role.split()) for role in roles):
            w, b = self._loaded(layer, w, b)
        return [x, w, b, *others]

    def as_another_layer(self, conv: Conv, tensors: Tensors) -> Tensors:
        layer = self._new_layer(conv, tensors["bias"] is not None, tensors["input"])
        w, b = self._loaded(layer, tensors["kernel"], tensors["bias"])
        if not self._layers[0].training:
            layer.eval()
        return {**tensors, "kernel": w, "bias": b}

    def _new_layer(self, conv: Conv, bias: bool, x: Any) -> Any:
        layer = copy_of(self.subject) if self._geometry else self._built(conv, bias, x)
        layer.train()
        for parameter in layer.parameters():
            parameter.requires_grad_(False)
        self._names = [_named(layer, role, conv.shape(role)) for role in ("kernel", "bias")]
        self._layers.append(layer)
        return layer

    def _built(self, conv: Conv, bias: bool, x: Any) -> Any:
        call = self.subject_call(conv.bare, self.construction(conv, bias), bias=True)
        with torch.random.fork_rng(devices=[]):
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
                    layer(x.new_zeros(conv.shape("input")))
        return layer

    def _weights_of(self, layer: Any) -> list[Any]:
        parameters = dict(layer.named_parameters())
        return [parameters.get(name) for name in self._names]

    def _loaded(self, layer: Any, w: Any, b: Any) -> tuple[Any, Any]:
        """Writes the weights into the layer, and gives the parameters that now hold them."""
        kernel, bias = self._weights_of(layer)
        with torch.no_grad():
            _write(layer, kernel, w)
            if bias is not None:
                _write(layer, bias, torch.zeros_like(bias) if b is None else b)
        if arena_of(self).mode and arena_of(self).usage not in (UPDATED, RESUMED):
            # Inference gets its weights from a checkpoint, and a layer may pack them as they load.
            layer.load_state_dict(copy_of(layer.state_dict()), strict=False)
        return kernel, None if b is None else bias

    @contextlib.contextmanager
    def in_mode(self, mode: str) -> Iterator[None]:
        for layer in self._layers:
            if layer.training == ("eval()" in mode):
                (layer.eval if layer.training else layer.train)()
        with super().in_mode(mode):
            yield

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        keywords = {} if residual is None else {"residual": residual}
        for layer in self._layers:
            if w is self._weights_of(layer)[0]:
                return layer(x, **keywords)
        layer, (kernel, bias) = self._layers[0], self._names
        if isinstance(layer, torch.jit.ScriptModule):
            raise Inexpressible("PyTorch cannot transform a scripted layer by its parameters")
        # A call may update a buffer, which a transform allows only on one of its own.
        tensors = {name: buffer.clone() for name, buffer in layer.named_buffers()}
        tensors[kernel] = w
        if bias:
            tensors[bias] = torch.zeros_like(self._weights_of(layer)[1]) if b is None else b
        # What it caches of a transformed tensor would be of no use to the next call.
        attributes = [(vars(module), dict(vars(module))) for module in layer.modules()]
        try:
            return torch.func.functional_call(layer, tensors, (x,), keywords)
        finally:
            for own, before in attributes:
                own.clear()
                own.update(before)

    def describe(self, conv: Conv) -> str:
        if self._geometry:
            return f"{type(self.subject).__name__}(x){self.remark(conv)}"
        call = self.construction(conv, bias=True)
        call.kwargs.pop("bias", None)
        return f"{self.shown(conv.bare, call)}(x){self.remark(conv)}"


def _named(layer: Any, role: str, shape: Sequence[int]) -> Any:
    return weight_named({name: p.shape for name, p in layer.named_parameters()}, role, shape)


def _is_lazy(layer: Any) -> bool:
    return any(map(torch.nn.parameter.is_lazy, layer.parameters()))


def _write(layer: Any, parameter: Any, values: Any) -> None:
    """The parameter moves into the guarded memory of the values, as it may under `layer.to`. It
    stays where it is if the layer has kept a view of it."""
    kept = [item for module in layer.modules() for item in vars(module).values()]
    address = parameter.untyped_storage().data_ptr()
    if not any(
        type(item) is torch.Tensor and item.untyped_storage().data_ptr() == address
        for item in (*kept, *layer.buffers())
        if getattr(item, "layout", None) == torch.strided
    ):
        parameter.data = values
    first = first_members(parameter.stride())
    parameter[first].copy_(values[first].clone())
