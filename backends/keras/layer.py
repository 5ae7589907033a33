"""A user's Keras layer, or its class, that stands in for one of Keras's convolutions."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import keras
import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, Inexpressible, WrongSignature
from conformance.model.call_text import read_call
from conformance.model.usages import RESIZED, RESUMED, UPDATED
from conformance.worker.service import arena_of

from ..base.calls import Call
from ..base.derivations import ROLES, PureDerivation, operand, unaccounted
from ..base.framework import Function, per_case
from ..base.layers import LayerStandIn, one_if_equal, own_weights, weight_named
from ..base.usages import Tensors
from .adapter import KerasAdapter
from .state import PythonState


class KerasLayer(LayerStandIn, KerasAdapter):
    """The case's tensors stand in for the layer's variables during a request, and no longer. What
    the layer changes of its own variables and attributes is undone after each request."""

    usages = tuple(dict.fromkeys([*KerasAdapter.usages, UPDATED, RESUMED]))
    inference_modes = tuple(
        f"training=False and {mode}" for mode in KerasAdapter.inference_modes
    ) or ("training=False",)
    _training = True
    # What the last request left in the layer: in Python, and in its other variables.
    _left: PythonState | None = None
    _updates: list[tuple[Any, Any]] = []
    optional: ClassVar = {
        "strides": {"stride": 1},
        "padding": {"padding": 0},
        "dilation_rate": {"dilation": 1},
        "data_format": {"layout": ["native", "channels_last"]},
        "dtype": {"dtype": "float32", "autocast": "none"},
    }

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))
        self._geometry: dict[str, Any] = {}
        if isinstance(self.subject, keras.Layer):
            self._geometry = self._pinned(self._model())
            self._signature = None
        elif "(" in self.like:
            raise TypeError("like is a layer that is built, so the subject must be one too")

    def _model(self) -> Any:
        """The layer that the subject is like."""
        name = self.like.partition("(")[0]
        kind = getattr(keras.layers, name.rpartition(".")[2])
        if "(" in self.like:
            arguments, keywords = read_call(self.like)
            return kind(*arguments, **keywords)
        if not isinstance(self.subject, kind):
            raise TypeError(f"for a layer that is built, give like with its arguments: {name}(...)")
        return self.subject

    def _pinned(self, model: Any) -> dict[str, Any]:
        """Keras tells the input's channels only by the shape of the kernel."""
        layer: Any = self.subject
        kernels = [v for v in layer.weights if tuple(v.shape[:-2]) == model.kernel_size]
        if "kernel" in self.functions and layer.built:
            kernels = [self.functions["kernel"](layer)]
        if len({tuple(kernel.shape) for kernel in kernels}) != 1 and kernels:
            raise unaccounted([v.path for v in layer.trainable_weights])
        if not kernels:
            listed = ", ".join(f"{v.path} {list(v.shape)}" for v in layer.weights)
            raise WrongSignature(
                f"the layer must be built, with one kernel; it has {listed or 'none'}"
            )
        *_, inner, outer = kernels[0].shape
        groups = getattr(model, "groups", 1)
        channels = (outer, inner) if "Transpose" in self.like else (inner * groups, outer)
        if "Depthwise" in self.like:
            channels, groups = (inner, inner * outer), inner
        layouts = ["native", "channels_last"] if model.data_format == "channels_last" else []
        return {
            **dict(zip(("in_channels", "out_channels"), channels)),
            "groups": groups,
            "kernel": [list(model.kernel_size)],
            "stride": [list(model.strides)],
            "dilation": [list(model.dilation_rate)],
            "padding": model.padding,
            "output_padding": [_output_padding(model)],
            "bias": model.use_bias or "bias" in self.functions,
            "layout": layouts or "channels_first",
            "dtype": layer.variable_dtype,
            "autocast": layer.compute_dtype
            if layer.compute_dtype != layer.variable_dtype
            else "none",
            "expect": {"not": "rejected"},
        }

    def _introduction(self) -> dict[str, Any]:
        found = super()._introduction()
        if not self._takes("groups") and "Depthwise" not in self.like:
            found["lacking"]["groups"] = 1
        if not self._takes("depth_multiplier") and "Depthwise" in self.like:
            found["lacking"]["out_channels_per_group"] = 1
        return {**found, "geometry": self._geometry}

    def _takes(self, keyword: str) -> bool:
        """A layer's constructor hands the keywords that it does not name to that of its base."""
        if not inspect.isclass(self.subject):
            return super()._takes(keyword)
        for owner in (owner for owner in self.subject.__mro__ if "__init__" in vars(owner)):
            parameters = inspect.signature(vars(owner)["__init__"]).parameters
            passes_on = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
            if keyword in parameters or not passes_on or owner is keras.Layer:
                return keyword in parameters
        return False

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        return name in ("use_bias", "dtype") or super().is_default(conv, name, value)

    def is_depthwise_layer(self, conv: Conv) -> bool:
        return "Depthwise" in self.like

    def construction(self, conv: Conv, bias: bool) -> Call:
        call = self.call(conv.bare)
        keywords = {name: one_if_equal(value) for name, value in call.kwargs.items()}
        if "output_padding" in keywords and not self._takes("output_padding"):
            raise Inexpressible("the layer takes no output_padding")
        return Call(
            call.function, *call.args, keywords.pop("kernel_size"), **keywords, use_bias=bias
        )

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        earlier = self._layer
        tensors = super().tensors(conv, roles, arrays)
        self._layer = earlier if arena_of(self).usage == RESIZED else self._layer
        if derivation := self._derivation(conv, arrays[2] is not None):
            return [tensors[0], derivation.tensor(derivation.flat(derivation.values)), *tensors[2:]]
        for role, variable, array in zip(ROLES, self._variables, arrays[1:]):
            shape = conv.shape(role)
            if array is not None and (variable is None or array.shape[-len(shape) :] != shape):
                raise Inexpressible(f"the layer has no such {role}")
        return tensors

    def derivation(self, conv: Conv, bias: bool) -> PureDerivation | None:
        self._layer = self.built(conv, np.zeros(0) if bias else None)
        return self._derivation(conv, bias)

    def _derivation(self, conv: Conv, bias: bool) -> PureDerivation | None:
        wanted = [self.layouts(conv).shape(role, conv.shape(role)) for role in ROLES]
        if self.functions:
            built = "" if self._geometry else repr(self.construction(conv, bias))
            derivation: PureDerivation = self.kept_derivation(
                built, lambda seed: self._new_derivation(conv, wanted[: 1 + bias], seed)
            )
            self._layer = derivation.layer
            return derivation
        variables = _variables(self._layer)
        trainable = [name for name, variable in variables.items() if variable.trainable]
        names = own_weights({name: v.shape for name, v in variables.items()}, trainable, wanted)
        self._variables = [variables.get(name) for name in names]
        return None

    def _new_derivation(self, conv: Conv, wanted: list[Any], seed: int) -> PureDerivation:
        layer, variables = self._layer, _variables(self._layer)
        shapes, functions = {name: v.shape for name, v in variables.items()}, []
        for role, shape in zip(ROLES, wanted):
            name = "" if role in self.functions else weight_named(shapes, role, shape)
            if name is None:
                raise Inexpressible("the layer has no such bias")
            functions.append(self.functions.get(role) or (lambda _, name=name: variables[name]))

        def derive(tensors: Mapping[str, Any]) -> list[Any]:
            with keras.StatelessScope([(variables[name], t) for name, t in tensors.items()]):
                triples = zip(functions, ROLES, wanted)
                return [keras.ops.reshape(operand(f, layer, r, s), s) for f, r, s in triples]

        own = {
            n: np.asarray(v.numpy(), np.float64) for n, v in variables.items() if "float" in v.dtype
        }
        trainable = [name for name in own if variables[name].trainable]
        return PureDerivation(self, conv, layer, derive, own, trainable, seed)

    @per_case
    def built(self, conv: Conv, b: Array | None) -> Any:
        if self._geometry:
            return self.subject
        call = self.subject_call(conv.bare, self.construction(conv, b is not None), bias=True)
        layer = call.run(subject=self.subject)
        if not isinstance(layer, keras.Layer):
            raise WrongSignature(f"like is a layer, but the subject made a {type(layer).__name__}")
        output = self.layouts(conv).shape("output", conv.shape("output"))
        keywords = {"residual": keras.KerasTensor(output, conv.dtype)} if conv.residual else {}
        layer(keras.KerasTensor(self.input_shape(conv), conv.dtype), **keywords)
        return layer

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        found = PythonState(self._layer)
        if arena_of(self).usage == RESIZED and self._left:
            self._left.restore()
        else:
            self._updates = []
        try:
            return super().perform(conv, name, tensors)
        finally:
            self._left = PythonState(self._layer)
            found.restore()

    def compiled(self, conv: Conv, function: Function) -> Function:
        """A compiled step runs the layer's Python only once, and so in one mode and on one call."""
        compiled = super().compiled(conv, function)

        def step(*tensors: Any) -> Sequence[Any]:
            arena = arena_of(self)
            return (function if arena.usage or arena.mode else compiled)(*tensors)

        return step

    @contextlib.contextmanager
    def in_mode(self, mode: str) -> Iterator[None]:
        self._training = not mode
        with super().in_mode(mode):
            yield

    def as_another_layer(self, conv: Conv, tensors: Tensors) -> None:
        return None

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        if self.functions:
            tensors = self._derived[1].unpacked(w, keras.ops.reshape)
            values = [(_variables(self._layer)[name], tensor) for name, tensor in tensors.items()]
        else:
            kernel, bias = self._variables
            values = [(kernel, w)]
            if bias is not None:
                values.append((bias, keras.ops.zeros(bias.shape, conv.dtype) if b is None else b))
        keywords = {} if residual is None else {"residual": residual}
        with keras.StatelessScope([*self._updates, *values]) as scope:
            y = self._layer(x, training=self._training, **keywords)
        # In JAX they would be tracers, which must not outlive their call.
        if arena_of(self).usage and keras.backend.backend() != "jax":
            updated = [(v, scope.get_current_value(v)) for v in self._layer.non_trainable_variables]
            self._updates = [(variable, value) for variable, value in updated if value is not None]
        return y

    def under_policy(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.convolve(conv, x, w, b)

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> None:
        return None

    def describe(self, conv: Conv) -> str:
        if self._geometry:
            return f"{type(self.subject).__name__}(x)"
        call = self.construction(conv, bias=True)
        del call.kwargs["use_bias"]
        return f"{self.shown(conv.bare, call)}(x)"


def _variables(layer: Any) -> dict[str, Any]:
    """Two may have one path."""
    paths = [variable.path for variable in layer.weights]
    return {
        path if paths.count(path) == 1 else f"{path} ({number})": variable
        for number, (path, variable) in enumerate(zip(paths, layer.weights))
    }


def _output_padding(model: Any) -> list[int]:
    """Left to itself, a transposed layer with "valid" pads its output up to input * stride."""
    axes = list(zip(model.strides, model.kernel_size, model.dilation_rate))
    given = getattr(model, "output_padding", None)
    if given is not None and model.padding != "valid":
        raise TypeError("a layer with same padding and an output_padding cannot be stated here")
    if not hasattr(model, "output_padding") or model.padding != "valid":
        return [0] * len(axes)
    return list(given or (max(s - d * (k - 1) - 1, 0) for s, k, d in axes))
