"""What the stand-ins for a user's layer share, in any framework."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, CannotCheck, Fault, WrongSignature
from conformance.model.operations import BACKWARD, FORWARD
from conformance.model.usages import UPDATED
from conformance.worker.loading import load_object
from conformance.worker.service import arena_of

from .derivations import ROLES, Derivation, Operands, unaccounted
from .stand_in import StandIn


class LayerStandIn(StandIn):
    """It comes first among a class's bases."""

    # The modes in which the layer has been seen to compute with the weights that it is given.
    _responsive: frozenset[str] = frozenset()
    # If the layer of the current request derives its kernel: what tells it from others, and how.
    _derived: tuple[Hashable, Any] = (None, None)

    def adopt(self, options: Mapping[str, Any] | None) -> dict[str, Any]:
        """Also takes the options `kernel`, `bias` and `pads_itself`."""
        others = super().adopt(options)
        self.pads_itself = bool(others.pop("pads_itself", False))
        given = {role: others.pop(role) for role in ROLES if role in others}
        self.functions = {r: load_object(f) if isinstance(f, str) else f for r, f in given.items()}
        for role in (role for role, function in self.functions.items() if not callable(function)):
            raise TypeError(f"{role} must be a function of the layer, as in lambda m: m.weight * 2")
        return others

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "is_layer": True, "fuses_bias": True}

    def derivation(self, conv: Conv, bias: bool) -> Derivation | None:
        """None if the layer's kernel and bias are parameters. Then it has no other trainable one,
        or this raises."""
        raise NotImplementedError

    def kept_derivation(self, layer: Hashable, make: Callable[[int], Derivation]) -> Any:
        """`layer` is what the layer was built from, and `make` takes a seed."""
        seed = arena_of(self).parameter_seed  # type: ignore[arg-type]
        if self._derived[0] != (layer, seed):
            self._derived = (layer, seed), make(seed)
        return self._derived[1]

    def _inspect(self, conv: Conv, bias: bool) -> tuple[Operands, dict[str, Any]]:
        self.require_expressible(conv)
        with self.settings(conv):  # type: ignore[attr-defined]
            derivation = self.derivation(conv, bias)
            return derivation.inspected() if derivation else ([], {})

    def _carry(self, conv: Conv, bias: bool, dw: Array, db: Array | None) -> Array:
        with self.settings(conv):  # type: ignore[attr-defined]
            derivation = self.derivation(conv, bias)
            assert derivation
            return _as_kernel(
                conv, derivation.flat(derivation.carried(derivation.values, [dw, db]))
            )

    def require_unchanged(self, conv: Conv, role: str, tensor: Any, array: Any) -> None:
        if not (self._derived[1] and role in ROLES):
            super().require_unchanged(conv, role, tensor, array)  # type: ignore[misc]

    def evaluate(self, conv: Conv, name: str, arrays: Sequence[Any]) -> list[Any]:
        results: list[Any] = super().evaluate(conv, name, arrays)  # type: ignore[misc]
        if self._derived[1]:
            if name == BACKWARD.name and results[1] is not None:
                results[1] = _as_kernel(conv, results[1])
            return results
        arena = arena_of(self)  # type: ignore[arg-type]
        plain = name == FORWARD.name and arena.usage in ("", UPDATED) and not arena.lean
        if plain and not arena.is_probe and arena.mode not in self._responsive:
            self._require_response(conv, arrays, results[0], arena.mode)
        return results

    def _require_response(self, conv: Conv, arrays: Sequence[Any], y: Array, mode: str) -> None:
        """A layer that has packed its kernel before we came may never look at it again."""

        def changes_with(place: int) -> bool:
            negated = [-array if n == place else array for n, array in enumerate(arrays)]
            other = super(LayerStandIn, self).evaluate(conv, FORWARD.name, negated)[0]  # type: ignore[misc]
            return not np.array_equal(y, other, equal_nan=True)

        if changes_with(1):
            self._responsive |= {mode}
        elif changes_with(0) and not mode:
            text = "new values were written into its kernel in place, as an optimiser does"
            raise Fault("stale", f"{text}, and it went on computing with the old ones")
        elif changes_with(0):
            raise CannotCheck(
                f"under {mode}, the layer keeps the kernel that it has packed earlier, even after "
                "new weights are loaded in training mode. Give its class, or a layer that packs "
                "at its first call and has not run yet"
            )


def _as_kernel(conv: Conv, flat: Array) -> Array:
    """The gradients of all parameters travel as one kernel with many channels."""
    return flat.reshape(-1, *[1] * (conv.rank + 1))


def own_weights(
    shapes: Mapping[str, Sequence[int]], trainable: Sequence[str], wanted: Sequence[Sequence[int]]
) -> list[Any]:
    """The names of the kernel and of the bias or None, which have the `wanted` shapes. Raises if
    the layer has a further trainable parameter."""
    fitting = [[n for n, found in shapes.items() if tuple(found) == tuple(s)] for s in wanted]
    names = [own[0] if len(own) == 1 else None for own in fitting]
    others = [name for name in trainable if name not in names]
    # With one weight and the wrong shape, it is more likely that `like` is wrong.
    if others and (names[0] or len(others) > 1 + bool(wanted[1:] and not names[1])):
        raise unaccounted(others)
    return [weight_named(shapes, role, shape) for role, shape in zip(ROLES, wanted)]


def weight_named(
    shapes: Mapping[str, Sequence[int]], role: str, shape: Sequence[int]
) -> str | None:
    """The one weight of this shape. Only the bias may be missing."""
    names = [name for name, found in shapes.items() if tuple(found) == tuple(shape)]
    if len(names) > 1:
        text = f"the layer's {role} is ambiguous, as these have the shape {list(shape)}"
        raise CannotCheck(f"{text}: {', '.join(names)}. Choose one with {role}=lambda layer: …")
    if not names and role != "bias":
        listed = ", ".join(f"{name} {list(found)}" for name, found in shapes.items()) or "none"
        raise WrongSignature(
            f"the layer has no {role} of the shape {list(shape)}; it has {listed}. "
            f"Correct like, or say with {role}=lambda layer: … how the {role} follows from those"
        )
    return names[0] if names else None


def one_if_equal(value: object) -> object:
    """Many layers take one number for all axes, and not all take a tuple."""
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value
