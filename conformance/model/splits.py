"""How the arrays of a split convolution are dealt out over devices."""

from __future__ import annotations

import math

from conformance.model.conv import Conv
from conformance.model.roles import base

SPATIAL = {"depth": "D", "height": "H", "width": "W"}
AXES = ("batch", "in_channels", "out_channels", *SPATIAL)


def axes_for(rank: int) -> tuple[str, ...]:
    return (*AXES[:3], *AXES[-rank:])


def mesh(conv: Conv) -> list[tuple[str, int]]:
    """Each split axis with its number of parts."""
    return list(zip(conv.split, conv.devices or ())) if conv.split else []


def device_count(conv: Conv) -> int:
    return math.prod(parts for _, parts in mesh(conv))


def spatial_index(axis: str) -> int:
    """Counted from the end."""
    return list(SPATIAL).index(axis) - len(SPATIAL)


def letter(conv: Conv, role: str, axis: str) -> str | None:
    """The letter of the axis along which an array of this role is split. None if each device has
    a copy. A grouped kernel has all the channels of one side only."""
    if base(role) == "bias":
        return "O" if axis == "out_channels" else None
    if base(role) == "kernel":
        found = {"in_channels": "I", "out_channels": "O"}.get(axis)
        return found if conv.groups == 1 or (found == "I") == conv.transposed else None
    channels = "in_channels" if base(role) == "input" else "out_channels"
    return {"batch": "N", channels: "C", **SPATIAL}.get(axis)


def dimensions(conv: Conv, role: str, letters: str) -> tuple[int | None, ...]:
    """For each axis of the mesh, the split dimension of an array whose axes have these letters."""
    found = (letter(conv, role, axis) for axis, _ in mesh(conv))
    return tuple(letters.index(one) if one else None for one in found)


def part_size(size: int, parts: int) -> int:
    """That of every part but the last ones, which get what is left. PyTorch and XLA agree."""
    return -(-size // parts)


def sizes(conv: Conv, axis: str) -> tuple[int, ...]:
    """Those that the input and the output have along an axis."""
    if axis in SPATIAL:
        return conv.input[spatial_index(axis)], conv.output[spatial_index(axis)]
    return (getattr(conv, axis),)
