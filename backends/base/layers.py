"""What the stand-ins for a user's layer share, in any framework."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, CannotCheck, Fault, WrongSignature
from conformance.model.operations import FORWARD
from conformance.model.usages import UPDATED
from conformance.worker.service import arena_of


class LayerStandIn:
    """It comes first among a class's bases."""

    # The modes in which the layer has been seen to compute with the weights that it is given.
    _responsive: frozenset[str] = frozenset()

    def evaluate(self, conv: Conv, name: str, arrays: Sequence[Any]) -> list[Any]:
        results: list[Any] = super().evaluate(conv, name, arrays)  # type: ignore[misc]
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


def weight_named(
    shapes: Mapping[str, Sequence[int]], role: str, shape: Sequence[int]
) -> str | None:
    """The one weight of this shape. Only the bias may be missing."""
    names = [name for name, found in shapes.items() if tuple(found) == tuple(shape)]
    if len(names) > 1:
        text = f"the layer's {role} is ambiguous, as these have the shape {list(shape)}"
        raise CannotCheck(f"{text}: {', '.join(names)}")
    if not names and role != "bias":
        listed = ", ".join(f"{name} {list(found)}" for name, found in shapes.items()) or "none"
        raise WrongSignature(f"the layer has no {role} of the shape {list(shape)}; it has {listed}")
    return names[0] if names else None


def one_if_equal(value: object) -> object:
    """Many layers take one number for all axes, and not all take a tuple."""
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value
