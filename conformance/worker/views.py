"""The strided views that a case's `memory` asks for, in any array library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import numpy as np

if TYPE_CHECKING:
    from conformance.adapter import Array

# What lies between the elements of a sliced view: a kernel that ignores strides reads it.
FILLER = 7


def storage(memory: str, array: Array) -> Array:
    """The values in the order in which the view keeps them."""
    if memory == "sliced":
        wide = np.full((*array.shape[:-1], 2 * array.shape[-1]), FILLER, array.dtype)
        wide[..., ::2] = array
        return wide
    if memory == "transposed":
        array = array.swapaxes(-1, -2)
    if memory == "broadcast":
        array = array[:1]
    return np.require(array, requirements=["C", "W"])


def strided(
    memory: str,
    array: Array,
    convert: Callable[[Array], Any] = np.asarray,
    swapaxes: Callable[[Any, int, int], Any] = np.swapaxes,
    broadcast_to: Callable[[Any, Any], Any] = np.broadcast_to,
) -> Any:
    """The array's values as a view of a tensor that `convert` makes."""
    tensor = convert(storage(memory, array))
    if memory == "sliced":
        return tensor[..., ::2]
    if memory == "transposed":
        return swapaxes(tensor, array.ndim - 1, array.ndim - 2)
    if memory == "broadcast":
        return broadcast_to(tensor, array.shape)
    return tensor
