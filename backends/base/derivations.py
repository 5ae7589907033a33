"""A layer whose kernel and bias are functions of its parameters, in any framework."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Dict, Optional

import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, CannotCheck, NotChecked, Unaccounted
from conformance.worker.errors import message

if TYPE_CHECKING:
    from .autodiff import AutodiffAdapter

# By name, an array for each parameter.
Values = Dict[str, Array]
# The kernel and the bias, or their gradients, in canonical order.
Operands = Sequence[Optional[Array]]
ROLES = ("kernel", "bias")
# By this share the parameters are moved, to see how far their rounding can move the kernel.
_NUDGE = 2.0**-6
_LEAST_PEAK = 2.0**-4


def unaccounted(names: Sequence[str], given: bool = False) -> Unaccounted:
    listed = ", ".join(names[:6]) + ", …" * (len(names) > 6)
    if given:
        advice = "Let kernel= or bias= use them, or freeze them"
    else:
        advice = (
            "Say how its kernel follows from them, as in "
            "kernel=lambda layer: layer.weight + layer.up @ layer.down. For the bias, use bias="
        )
    return Unaccounted(
        f"these trainable parameters are not part of its kernel or bias, so no check would see "
        f"their gradients: {listed}. {advice}"
    )


def operand(function: Callable[[Any], Any], layer: Any, role: str, shape: Sequence[int]) -> Any:
    """What the user's function gives. A bias may have further axes of size 1."""
    try:
        found = function(layer)
        actual = tuple(found.shape)
    except NotChecked:
        raise
    except Exception as error:
        raise CannotCheck(f"{role}= gave no tensor: {message(error)[:500]}") from None
    if actual != tuple(shape) and not (role == "bias" and math.prod(actual) == shape[0]):
        raise CannotCheck(f"{role}= gave the shape {list(actual)}, where {list(shape)} is needed")
    return found


class Derivation:
    """The parameters are drawn anew, so that a factor of zero hides nothing."""

    def __init__(self, own: Values, trainable: Sequence[str], seed: int) -> None:
        self.trainable = list(trainable)
        self.peaks = {name: _peak(array) for name, array in own.items()}
        self._own, self._seed = own, seed
        self.values = self.drawn("values")

    def operands(self, values: Values) -> Operands:
        raise NotImplementedError

    def carried(self, values: Values, gradients: Operands) -> Values:
        """The gradients of the trainable parameters that follow from those of the operands."""
        raise NotImplementedError

    def flaw(self) -> str:
        """Why `carried` cannot be trusted, if that is so."""
        return ""

    def generator(self, stream: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, zlib.crc32(stream.encode())])

    def drawn(self, stream: str) -> Values:
        """About as large as they were. One that was positive, such as a scale, stays so."""
        rng, values = self.generator(stream), {}
        for name, own in self._own.items():
            signs = 1 if (own > 0).all() else rng.choice([-1, 1], own.shape)
            values[name] = np.asarray(self.peaks[name] * signs * rng.uniform(0.125, 1, own.shape))
        return values

    def flat(self, values: Values) -> Array:
        return np.concatenate([np.zeros(0), *(values[name].ravel() for name in self.trainable)])

    def inspected(self) -> tuple[Operands, dict[str, Any]]:
        operands, rng = self.operands(self.values), self.generator("nudges")
        if not all(np.isfinite(array).all() for array in operands if array is not None):
            raise CannotCheck("with parameters drawn at random, its kernel or bias is not finite")
        self._require_accounted(operands)
        nudged = [
            self.operands(
                {n: v * (1 + _NUDGE * rng.uniform(-1, 1, v.shape)) for n, v in self.values.items()}
            )
            for _ in range(2)
        ]
        sizes = {
            role: max(float((np.abs(own) + np.abs(one - own) / _NUDGE).max()) for one in moved)
            for role, own, *moved in zip(ROLES, operands, *nudged)
            if own is not None
        }
        shapes = {name: self.values[name].shape for name in self.trainable}
        return operands, {
            "sizes": sizes,
            "shapes": shapes,
            "peaks": self.peaks,
            "flaw": self.flaw(),
        }

    def cotangents(self, operands: Operands) -> Operands:
        rng = self.generator("cotangents")
        return [a if a is None else rng.uniform(-1, 1, a.shape) for a in operands]

    def _require_accounted(self, operands: Operands) -> None:
        def matters(name: str) -> bool:
            """Its gradient may be zero by chance, but then a NaN in it still spreads."""
            spoilt = self.operands({**self.values, name: self.values[name] * np.nan})
            return not all(map(np.array_equal, spoilt, operands))  # type: ignore[arg-type]

        carried = self.carried(self.values, self.cotangents(operands))
        if names := [n for n in self.trainable if not (carried[n].any() or matters(n))]:
            raise unaccounted(names, given=True)


def _peak(array: Array) -> float:
    largest = float(np.abs(array).max(initial=0))
    return max(2.0 ** math.ceil(math.log2(largest)), _LEAST_PEAK) if 0 < largest < np.inf else 1.0


class PureDerivation(Derivation):
    """For a framework in which a layer is a function of its parameters. One flat tensor with the
    trainable ones then stands where the kernel would, and gets their gradients."""

    def __init__(
        self,
        adapter: AutodiffAdapter,
        conv: Conv,
        layer: Any,
        derive: Callable[[Mapping[str, Any]], Sequence[Any]],
        *arguments: Any,
    ) -> None:
        """`derive` gives the kernel and any bias, as tensors in the adapter's layouts."""
        super().__init__(*arguments)
        self._adapter, self._conv, self.layer, self._derive = adapter, conv, layer, derive

    def tensor(self, array: Array) -> Any:
        wide = np.float64 if self._conv.dtype == "float64" else np.float32
        return self._adapter.convert(self._conv, np.array(array, wide))

    def unpacked(self, flat: Any, reshape: Callable[..., Any]) -> dict[str, Any]:
        """Every parameter, with the trainable ones cut from `flat`."""
        values = self.values
        tensors = {n: self.tensor(v) for n, v in values.items() if n not in self.trainable}
        start = 0
        for name in self.trainable:
            end = start + values[name].size
            tensors[name], start = reshape(flat[start:end], values[name].shape), end
        return tensors

    def operands(self, values: Values) -> Operands:
        found = self._derive({name: self.tensor(array) for name, array in values.items()})
        layouts = self._adapter.layouts(self._conv)
        arrays = [layouts.restore(role, self._array(one)) for role, one in zip(ROLES, found)]
        return [*arrays, None][:2]

    def carried(self, values: Values, gradients: Operands) -> Values:
        tensors = {name: self.tensor(array) for name, array in values.items()}
        layouts = self._adapter.layouts(self._conv)
        found = self._adapter.vjp(
            lambda *chosen: self._derive({**tensors, **dict(zip(self.trainable, chosen))}),
            [tensors[name] for name in self.trainable],
            [self.tensor(layouts.arrange(r, a)) for r, a in zip(ROLES, gradients) if a is not None],
        )
        return dict(zip(self.trainable, map(self._array, found)))

    def _array(self, tensor: Any) -> Array:
        return np.asarray(self._adapter.array(self._conv, tensor), np.float64)
