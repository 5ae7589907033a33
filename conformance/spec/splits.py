"""The keys `split` and `devices`: what they go with, and the features that follow from them."""

import math
from typing import Any

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.model import splits
from conformance.model.geometry import spans
from conformance.spec import limits
from conformance.spec.keys import Keys
from conformance.spec.problems import Contradiction, Problem
from conformance.spec.validation import many

_CHECKS = {*DEFAULT_CHECKS, "forward_mode", "second_order", "repeatable"} - {"final_state"}
# Any size of a part is enough where no spatial axis is split.
_PLENTY = 1 << 40


def mesh_of(keys: Keys, rank: int) -> dict[str, Any]:
    """The two fields of a `Conv`."""
    if not keys.split:
        if keys.devices:
            raise Contradiction("devices needs split, the axis to deal out over them", "devices")
        return {"split": None, "devices": None}
    axes = many(keys.split)
    devices = many(keys.devices) if keys.devices else (2,) * len(axes)
    if len(devices) != len(axes) or len(set(axes)) < len(axes):
        text = f"split={list(axes)} needs different axes, and one number of devices for each"
        raise Contradiction(text, "split")
    for axis in (axis for axis in axes if axis not in splits.axes_for(rank)):
        raise Contradiction(f"split={axis}: a {rank}-D input has no {axis}", "split")
    if math.prod(devices) > limits.DEVICES:
        raise Problem(f"devices={list(devices)} is over the limit of {limits.DEVICES}", "devices")
    return {"split": axes, "devices": devices}


# What a split does not go with: by key, its name and a test for it. Drafts are tested too.
OBSTACLES: dict[str, tuple[str, Any]] = {
    **{
        name: (name, lambda case, name=name: getattr(case.conv, name))
        for name in ("separate_padding", "sequences", "state", "batch_norm")
    },
    "kernel_layout": ("a kernel_layout with M", lambda case: "M" in case.conv.kernel_layout),
    "memory": ("views", lambda case: set(case.conv.memory.values()) != {"contiguous"}),
    "checks": (
        "checks beyond the default ones, forward_mode, second_order and repeatable",
        lambda case: not set(case.checks) <= _CHECKS,
    ),
    "after": ("after", lambda case: case.after),
    "data": ("separable data", lambda case: "separable" in case.data),
}


def check_split(case: Any) -> None:
    for key, (name, has) in OBSTACLES.items() if case.conv.split else ():
        if has(case):
            raise Contradiction(f"split does not go with {name}", key)


def _spatial(case: Any) -> list[tuple[int, int, int]]:
    """For each split spatial axis: its index, its parts, and its size before the stride."""
    conv = case.conv
    found = [(splits.spatial_index(a), n) for a, n in splits.mesh(conv) if a in splits.SPATIAL]
    return [(at, n, (conv.output if conv.transposed else conv.input)[at]) for at, n in found]


def halo_excess(case: Any) -> int:
    """By how much the shortest part exceeds what a window can need of a neighbour."""
    shortest = (
        max(size - (parts - 1) * splits.part_size(size, parts), 0) - (spans(case.conv)[at] - 1)
        for at, parts, size in _spatial(case)
    )
    return min(shortest, default=_PLENTY)


def part_remainder(case: Any) -> int:
    axes = _spatial(case)
    found = (splits.part_size(size, n) % max(case.conv.stride[at], 1) for at, n, size in axes)
    return max(found, default=0)


def has_uneven_parts(case: Any) -> bool:
    conv = case.conv
    return any(size % n != 0 for axis, n in splits.mesh(conv) for size in splits.sizes(conv, axis))


def has_straddling_groups(case: Any) -> bool:
    conv = case.conv
    channels = [(getattr(conv, a), n) for a, n in splits.mesh(conv) if a.endswith("channels")]
    return any(
        conv.groups > 1 and splits.part_size(size, n) % max(size // conv.groups, 1) != 0
        for size, n in channels
    )
