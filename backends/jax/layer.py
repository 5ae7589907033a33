"""A user's layer, or its class, that stands in for a convolution of Flax or Equinox."""

from __future__ import annotations

import functools
import importlib
import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, Inexpressible, WrongSignature
from conformance.model.call_text import read_call
from conformance.model.layouts import Layouts

from ..base.calls import Call, Name
from ..base.derivations import ROLES, PureDerivation, operand
from ..base.layers import LayerStandIn, own_weights, weight_named
from .adapter import JaxAdapter
from .libraries import Parts, library_of


class JaxLayer(LayerStandIn, JaxAdapter):
    """The layer is taken apart, and put together again with the case's tensors as its weights."""

    adds_bias = False
    # What the last layer was built from, and its parts.
    _layer: tuple[Any, Any] = (None, None)

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))
        self._library = library_of(self.like)
        self.optional = dict(self._library.optional)  # type: ignore[misc]
        self._model: Any = None
        self._geometry: dict[str, Any] = {}
        if self._library.is_layer(self.subject):
            self._model, self._signature = self._like_layer(), None
            self._geometry = self._pinned()
        elif "(" in self.like:
            raise TypeError("like is a layer that is built, so the subject must be one too")
        elif inspect.isclass(self.subject):
            # The metaclass of an nnx module hides the constructor's arguments.
            self._signature = inspect.signature(functools.partial(self.subject.__init__, None))

    def _like_layer(self) -> Any:
        package, _, name = self._library.like.rpartition(".")
        kind = getattr(importlib.import_module(package), name)
        if "(" in self.like:
            arguments, keywords = read_call(self.like)
            random = self._library.random
            return kind(
                *arguments,
                **keywords,
                **({random: self._library.random_numbers()} if random else {}),
            )
        if not isinstance(self.subject, kind):
            raise TypeError(f"for a layer that is built, give like with its arguments: {name}(...)")
        return self.subject

    def _pinned(self) -> dict[str, Any]:
        entries = self._library.geometry(self._model)
        entries["bias"] = entries["bias"] or "bias" in self.functions
        dtype = getattr(self.subject, "param_dtype", jnp.float32)
        # A linen module has parameters, and so knows its input's channels, only once it is bound.
        if "in_channels" in entries or self.subject.scope is not None:  # type: ignore[attr-defined]
            weights = self._library.parts(self.subject, None).parameters.values()
            kernel = max(weights, key=lambda weight: weight.size)
            inner = kernel.shape[self._library.kernel_letters(self._model).index("I") - 3]
            entries.setdefault("in_channels", inner * entries["groups"])
            dtype = kernel.dtype
        entries["dtype"] = jnp.dtype(dtype).name
        computed = jnp.dtype(getattr(self.subject, "dtype", None) or dtype).name
        self.autocast = computed != entries["dtype"]
        entries["autocast"] = computed if self.autocast else "none"
        return {**entries, "expect": {"not": "rejected"}}

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "geometry": self._geometry}

    def _subjects(self) -> list[Any]:
        return [self.subject]

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, self._library.layout, self._library.kernel_letters(self._model))

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        if name == "padding" and self.like.startswith("flax"):
            return bool(value == "SAME" or self.pads_itself)
        if name in ("padding", "padding_mode") and self.pads_itself:
            return True
        usual = value in ("ZEROS", "jnp.float32")
        return name == "use_bias" or usual or super().is_default(conv, name, value)

    def construction(self, conv: Conv, bias: bool) -> Call:
        call, random = self._library.construction(conv.bare, bias), self._library.random
        if random and self._takes(random):
            call.kwargs[random] = Name(random)
        return call

    def _parts(self, conv: Conv, bias: bool) -> Parts:
        built = "" if self._geometry else repr(self.construction(conv, bias))
        if self._layer[0] != (built, conv.in_channels):
            self._layer = (built, conv.in_channels), self._new_parts(conv, bias)
        parts: Parts = self._layer[1]
        return parts

    def _new_parts(self, conv: Conv, bias: bool) -> Parts:
        """To draw its weights would take a compilation for each shape. So they are only traced,
        unless their values count."""
        found = []

        def take_apart() -> dict[str, Any]:
            layer = self.subject
            if not self._geometry:
                call = self.subject_call(conv.bare, self.construction(conv, bias), bias=True)
                random = {self._library.random: self._library.random_numbers()}
                layer = call.run(subject=self.subject, jnp=jnp, **random)
            if not self._library.is_layer(layer):
                raise WrongSignature(
                    f"like is a layer, but the subject made a {type(layer).__name__}"
                )
            x = jnp.zeros(self.layouts(conv).shape("input", conv.shape("input")), conv.dtype)
            found.append(self._library.parts(layer, x))
            return found[-1].parameters

        if not self.functions:
            try:
                shapes = jax.eval_shape(take_apart)
                # Any other array that the layer holds is now a tracer that has outlived its trace.
                x = jax.ShapeDtypeStruct(
                    self.layouts(conv).shape("input", conv.shape("input")), conv.dtype
                )
                jax.eval_shape(
                    lambda given, x: self._library.applied(found[0].rebuilt(given), x), shapes, x
                )
                return Parts(shapes, found[0].rebuilt)
            except (jax.errors.JAXTypeError, jax.errors.UnexpectedTracerError):
                pass
        take_apart()
        return found[-1]

    def _wanted(self, conv: Conv, parts: Parts) -> list[tuple[int, ...]]:
        """The shapes of the layer's kernel and bias."""
        kernel = jax.ShapeDtypeStruct(
            self.layouts(conv).shape("kernel", conv.shape("kernel")), conv.dtype
        )
        own = jax.eval_shape(lambda w: self._library.reoriented(conv, self._model, w), kernel)
        spread = (conv.out_channels, *[1] * conv.rank)
        is_spread = any(weight.shape == spread for weight in parts.parameters.values())
        return [own.shape, spread if is_spread else (conv.out_channels,)]

    def derivation(self, conv: Conv, bias: bool) -> PureDerivation | None:
        parts = self._parts(conv, bias)
        shapes = {name: weight.shape for name, weight in parts.parameters.items()}
        wanted = self._wanted(conv, parts)
        if not self.functions:
            self._names = own_weights(shapes, list(shapes), wanted)
            if bias and not self._names[1]:
                raise Inexpressible("the layer has no such bias")
            return None

        def derive(tensors: Mapping[str, Any]) -> list[Any]:
            found = []
            for role, shape in zip(ROLES[: 1 + bias], wanted):
                if role in self.functions:
                    found.append(
                        operand(
                            self.functions[role],
                            parts.rebuilt(tensors),
                            role,
                            shape if role == "kernel" else shape[:1],
                        )
                    )
                elif name := weight_named(shapes, role, shape):
                    found.append(tensors[name])
                else:
                    raise Inexpressible("the layer has no such bias")
            return [
                self._library.reoriented(conv, self._model, found[0]),
                *(b.ravel() for b in found[1:]),
            ]

        own = {name: np.asarray(weight, np.float64) for name, weight in parts.parameters.items()}
        derivation: PureDerivation = self.kept_derivation(
            self._layer[0],
            lambda seed: PureDerivation(self, conv, parts, derive, own, list(own), seed),
        )
        return derivation

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        """Also builds the layer, which must happen outside any trace."""
        for role, array in zip(ROLES, arrays[1:]):
            if array is not None and array.shape[-len(conv.shape(role)) :] != conv.shape(role):
                raise Inexpressible(f"a layer makes a {role} of the shape that fits")
        tensors = super().tensors(conv, roles, arrays)
        if derivation := self.derivation(conv, arrays[2] is not None):
            tensors[1] = derivation.tensor(derivation.flat(derivation.values))
        return tensors

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        parts = self._layer[1]
        if self.functions:
            tensors = self._derived[1].unpacked(w, jnp.reshape)
        else:
            kernel, bias = self._names
            tensors = {kernel: self._library.reoriented(conv, self._model, w)}
            if bias:
                shape = parts.parameters[bias].shape
                tensors[bias] = (jnp.zeros(math.prod(shape), w.dtype) if b is None else b).reshape(
                    shape
                )
        keywords = {} if residual is None else {"residual": residual}
        return self._library.applied(parts.rebuilt(tensors), x, **keywords)

    def mixed(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        """The layer's `dtype` differs from that of its parameters."""
        return self.convolve(conv, x, w, b).astype(conv.dtype)

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> None:
        return None

    def describe(self, conv: Conv) -> str:
        if self._geometry:
            return f"{type(self.subject).__name__}(x)"
        call = self.construction(conv, bias=True)
        del call.kwargs["use_bias"]
        return f"{self.shown(conv.bare, call)}(x)"
