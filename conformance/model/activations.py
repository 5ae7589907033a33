"""The activations that may follow a convolution, one row each. Arrays are float64."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from conformance.model.adapter import Array


class Activation(NamedTuple):
    name: str
    # These three take the parameters last.
    function: Callable[..., Any]
    derivative: Callable[..., Any]
    kinks: Callable[..., Sequence[float]] = lambda *_: ()
    # Bounds on the first and the second derivative: how far it magnifies an error of its
    # argument, in its value and in its derivative.
    slope: float = 1
    curvature: float = 0
    # How far from 0 it bends, kinks aside.
    bend: float = 0
    # Those that it has when it is named alone.
    parameters: tuple[float, ...] = ()


def _sigmoid(z: Array) -> Any:
    return np.exp(-np.logaddexp(0, -z))


def _normal_below(z: Array) -> Any:
    """NumPy has no erf. Integer data has few distinct values, so each is computed once."""
    values, places = np.unique(z, return_inverse=True)
    found = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in values.tolist()])
    return found[places].reshape(np.shape(z))


def _gelu_derivative(z: Array) -> Any:
    return _normal_below(z) + z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def _tanh_gate(z: Array) -> Any:
    """(1 + tanh(u)) / 2, which is sigmoid(2u)."""
    return _sigmoid(2 * math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))


def _gelu_tanh_derivative(z: Array) -> Any:
    gate, inner = _tanh_gate(z), 2 * math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * z**2)
    return gate + z * gate * (1 - gate) * inner


def _between(z: Array, low: float, high: float) -> Any:
    return 1.0 * ((low < z) & (z < high))


# fmt: off
_ROWS = (
    Activation("relu", lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0), lambda: [0]),
    Activation("relu6", lambda z: np.clip(z, 0, 6), lambda z: _between(z, 0, 6), lambda: [0, 6]),
    Activation("leaky_relu", lambda z, slope: np.where(z > 0, z, slope * z),
               lambda z, slope: np.where(z > 0, 1, slope), lambda _: [0], parameters=(0.01,)),
    Activation("clamp", np.clip, _between, lambda low, high: [low, high]),
    Activation("hardswish", lambda z: z * np.clip(z + 3, 0, 6) / 6,
               lambda z: (z >= 3) + _between(z, -3, 3) * (z / 3 + 0.5), lambda: [-3, 3],
               slope=1.5, curvature=1 / 3),
    Activation("silu", lambda z: z * _sigmoid(z), lambda z: _sigmoid(z) * (1 + z * _sigmoid(-z)),
               slope=1.1, curvature=0.5, bend=2),
    Activation("gelu", lambda z: z * _normal_below(z), _gelu_derivative,
               slope=1.13, curvature=0.8, bend=2),
    Activation("gelu_tanh", lambda z: z * _tanh_gate(z), _gelu_tanh_derivative,
               slope=1.13, curvature=0.8, bend=2),
    Activation("tanh", np.tanh, lambda z: 1 - np.tanh(z) ** 2, curvature=0.77, bend=1),
    Activation("sigmoid", _sigmoid, lambda z: _sigmoid(z) * _sigmoid(-z),
               slope=0.25, curvature=0.1, bend=2),
)
# fmt: on
# An activation's place here, from 1, is its number in conv_conformance.h. New ones go last.
ACTIVATIONS = {row.name: row for row in _ROWS}
_IDENTITY = Activation("none", lambda z: z, np.ones_like)


class Bound(NamedTuple):
    """An activation with its parameters."""

    row: Activation
    parameters: Sequence[float]

    def __call__(self, z: Array) -> Array:
        return np.asarray(self.row.function(z, *self.parameters), np.float64)

    def derivative(self, z: Array) -> Array:
        return np.asarray(self.row.derivative(z, *self.parameters), np.float64)

    @property
    def kinks(self) -> Sequence[float]:
        return self.row.kinks(*self.parameters)

    @property
    def reach(self) -> float:
        """How far from 0 it does all that it does. 0 if it looks the same at every scale."""
        return max([self.row.bend, *map(abs, self.kinks)])

    @property
    def only_masks(self) -> bool:
        """Whether its derivative is 0 or 1, so that integer gradients stay integers."""
        return not self.row.curvature and not self.row.parameters


def activation(name: str | None, parameters: Sequence[float] = ()) -> Bound:
    row = ACTIVATIONS[name] if name else _IDENTITY
    return Bound(row, tuple(parameters) or row.parameters)


def written(name: str | None, parameters: Sequence[float]) -> Any:
    """As a case file has it."""
    if not name or tuple(parameters) == ACTIVATIONS[name].parameters:
        return name
    return {name: list(parameters) if len(parameters) > 1 else parameters[0]}


def parsed(value: Any) -> tuple[str | None, tuple[float, ...]]:
    """The name and the parameters of what a case file has."""
    if not isinstance(value, dict):
        return value, ACTIVATIONS[value].parameters if value else ()
    ((name, given),) = value.items()
    return name, tuple(map(float, given if isinstance(given, (list, tuple)) else [given]))
