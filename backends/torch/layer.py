"""A user's layer, or its class, that stands in for one of torch.nn's convolutions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from conformance import Conv
from conformance.model.adapter import Array, Inexpressible
from conformance.model.operations import BACKWARD, FORWARD
from conformance.model.usages import RESIZED, RESUMED, TWICE, UPDATED
from conformance.worker.service import arena_of

from ..base.autodiff import Linearized
from ..base.derivations import ROLES, Operands
from ..base.framework import Function
from ..base.layers import own_weights
from ..base.usages import Tensors
from .adapter import first_members
from .copying import copy_of
from .derived import TorchDerivation, write
from .layer_building import LayerBuilder


class TorchLayer(LayerBuilder):
    """Each request gets a layer of its own. That layer gets the weights in place, in training mode,
    as from a checkpoint or an optimiser. The option `input_dtype` is that in which a model hands
    the layer its input under autocast."""

    inference_modes = ("eval() and no_grad", "eval() and inference_mode")
    mixed_modes = ("eval()", "no_grad")
    option_names = (*LayerBuilder.option_names, "input_dtype")
    # The layers of the current request. The first is the one whose results count.
    _layers: list[Any] = []
    _made_as = ""
    # Whether the plain calls are made in inference.
    _is_for_inference = False

    def derivation(self, conv: Conv, bias: bool) -> TorchDerivation | None:
        return self._derivation(conv, bias, self.fresh_layer(conv, bias))

    def _derivation(self, conv: Conv, bias: bool, layer: Any) -> TorchDerivation | None:
        if not self.derives(layer):
            self._derived = None, None
            shapes = {name: p.shape for name, p in layer.named_parameters()}
            trainable = [name for name, p in layer.named_parameters() if p.requires_grad]
            self._names = own_weights(shapes, trainable, list(map(conv.shape, ROLES)))
            self._records_samples = any(hasattr(p, "grad_sample") for p in layer.parameters())
            return None
        self._records_samples = False
        if self._is_for_inference:
            layer.eval()
        built = self._how_made(conv, bias)
        given = {role: f for role, f in self.functions.items() if bias or role != "bias"}
        derivation: TorchDerivation = self.kept_derivation(
            (built, conv.dtype), lambda seed: TorchDerivation(layer, conv, bias, given, seed)
        )
        return derivation

    def _how_made(self, conv: Conv, bias: bool) -> str:
        return "" if self._geometry else repr(self.construction(conv, bias))

    def _inspect(self, conv: Conv, bias: bool) -> tuple[Operands, dict[str, Any]]:
        self._is_for_inference = bool(arena_of(self).mode)
        operands, facts = super()._inspect(conv, bias)
        return operands, {**facts, "records_samples": self._records_samples}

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
        # A named padding may come to other amounts on other sizes, and so to another layer.
        earlier, self._made_as = self._made_as, self._how_made(conv, b is not None)
        if arena_of(self).usage == RESIZED and self._layers and earlier == self._made_as:
            del self._layers[1:]
        else:
            self._layers = []
            layer = self._new_layer(conv, b is not None)
            fits = self._derived[1] or self._names[1]
            if bias is not None and not (fits and bias.shape[-1] == conv.out_channels):
                raise Inexpressible("the layer has no such bias")
            # Under any other transform than a backward pass, the tensors stand in for the weights.
            if any({"stack", "tangent"} & set(role.split()) for role in roles):
                return [x, w, b, *others]
            if not self._derived[1]:
                self._load(layer, w, b)
        if self._derived[1]:
            # This stands for all the parameters, and gets their gradients.
            self._token, self._is_updated = w, False
            return [x, w, b, *others]
        w, own_bias = self._weights_of(self._layers[0])
        return [x, w, None if b is None else own_bias, *others]

    def as_another_layer(self, conv: Conv, tensors: Tensors) -> Tensors | None:
        if self._derived[1]:
            return None
        layer = self._new_layer(conv, tensors["bias"] is not None)
        w, b = self._load(layer, tensors["kernel"], tensors["bias"])
        if not self._layers[0].training:
            layer.eval()
        return {**tensors, "kernel": w, "bias": b}

    def _new_layer(self, conv: Conv, bias: bool) -> Any:
        layer = self.fresh_layer(conv, bias)
        if derivation := self._derivation(conv, bias, layer):
            layer = derivation.new_layer()
        elif not self._records_samples:
            for parameter in layer.parameters():
                parameter.requires_grad_(False)
        self._layers.append(layer)
        return layer

    def _weights_of(self, layer: Any) -> list[Any]:
        parameters = dict(layer.named_parameters())
        return [parameters.get(name) for name in self._names]

    def _load(self, layer: Any, w: Any, b: Any) -> tuple[Any, Any]:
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

    def negated(self, weight: Any) -> Any:
        """A parameter such as a scale may not be negative, so a derived layer gets another draw."""
        if not (self._derived[1] and weight is self._token):
            return super().negated(weight)
        self._is_updated = not self._is_updated
        write(self._layers[0], self._derived[1].drawn("other" if self._is_updated else "values"))
        torch.clear_autocast_cache()
        return weight

    def linearized(self, function: Function, primals: Sequence[Any]) -> Linearized:
        places = [
            n for n, primal in enumerate(primals) if self._derived[1] and primal is self._token
        ]
        if not places:
            return super().linearized(function, primals)
        parameters = list(map(self._layers[0].get_parameter, self._derived[1].trainable))
        outputs, pull = super().linearized(lambda *_: function(*primals), [*primals, *parameters])

        def with_parameters(cotangents: Sequence[Any], again: bool) -> list[Any]:
            found = list(pull(cotangents, again))
            own = [self._token.new_zeros(0), *(g.flatten() for g in found[len(primals) :])]
            found[places[0]] = torch.cat(own).to(self._token.dtype)
            return found[: len(primals)]

        return outputs, with_parameters

    @contextlib.contextmanager
    def in_mode(self, mode: str) -> Iterator[None]:
        for layer in self._layers:
            if layer.training == ("eval()" in mode):
                (layer.eval if layer.training else layer.train)()
        with super().in_mode(mode):
            yield

    @property
    def kept_dtypes(self) -> tuple[str, ...]:
        """In a model, a layer may opt out of autocast."""
        return ("float32",) if "input_dtype" in self.options else super().kept_dtypes

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        keywords = {} if residual is None else {"residual": residual}
        x = x.to(self.options["input_dtype"]) if "input_dtype" in self.options else x
        if self._derived[1]:
            with self._derived[1].from_the_start(self._layers[0]):
                return self._layers[0](x, **keywords)
        for layer in self._layers:
            if w is self._weights_of(layer)[0]:
                return layer(x, **keywords)
        return self._transformed(x, w, b, keywords)

    def _transformed(self, x: Any, w: Any, b: Any, keywords: Mapping[str, Any]) -> Any:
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

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        arena = arena_of(self)
        if self._records_samples and name == "per_sample":
            return self._recorded_samples(conv, *tensors)
        is_plain = name in (FORWARD.name, BACKWARD.name) and arena.usage != TWICE
        if self._records_samples and not is_plain:
            raise Inexpressible("a layer that records per-sample gradients takes one plain pass")
        if self._records_samples and arena.mode == "eval()":
            raise Inexpressible("a layer that records per-sample gradients trains in train()")
        return super().perform(conv, name, tensors)

    def _recorded_samples(self, conv: Conv, xs: Any, w: Any, b: Any, dys: Any) -> list[Any]:
        """What a backward pass leaves in `grad_sample`, as Opacus's does."""
        layer = self._layers[0]
        weights = dict(zip(ROLES, self._load(layer, w, b)))
        # For a mean loss they are scaled by the batch, which in 16 bits is exact only for 1 or 2.
        is_mean = getattr(layer, "loss_reduction", "sum") == "mean"
        size = 2 if is_mean and conv.arithmetic.endswith("16") else len(xs)
        pieces = []
        for x, dy in zip(xs[:, 0].split(size), dys[:, 0].split(size)):
            for parameter in layer.parameters():
                parameter.grad_sample = None
            x = x.detach().requires_grad_("input" in conv.wrt)
            y = self.output(conv, x, *weights.values())
            y.backward(dy)
            found = [y[:, None], *([x.grad[:, None]] if "input" in conv.wrt else [])]
            for role in (role for role in ROLES if role in conv.wrt):
                if weights[role].grad_sample is None:
                    raise Inexpressible(f"it records no per-sample gradient of the {role}")
                found.append(weights[role].grad_sample.to(w.dtype) / (len(x) if is_mean else 1))
            pieces.append(found)
        return [torch.cat(parts) for parts in zip(*pieces)]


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
