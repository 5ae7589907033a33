"""What some case should meet, whatever else it covers: a value, a size's edge, a real layer."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from conformance.checks.registry import REGISTRY
from conformance.generation.choices import CHOICES
from conformance.generation.search import has_values
from conformance.model.splits import AXES, SPATIAL
from conformance.spec.conditions import Condition, Entry, read_condition
from conformance.spec.features import FEATURES
from conformance.spec.files.source import read_yaml

# A target is met by a case for which all of its entries hold.
Target = tuple[Entry, ...]
# How often each of the usual layers is a target.
_USUAL_TIMES = 12


def _round_powers(top: int) -> list[int]:
    """1, 2, 3, and each power of two with both its neighbours."""
    return sorted({2**power + step for power in range(1, top.bit_length()) for step in (-1, 0, 1)})


_EDGES = {
    "input": _round_powers(4096),
    "in_channels": _round_powers(1024),
    "out_channels": _round_powers(1024),
    "groups": _round_powers(1024),
    "batch": _round_powers(256),
    "first_sequence": _round_powers(256),
    "kernel": [6, 7, 8, 9, 16, 17, 33],
    "stride": [4, 5, 8, 17],
    "dilation": [4, 8, 17],
}
# The largest numbers of 8, 16 and 32 bits, signed and not, and the first that each cannot hold.
_TYPE_ENDS = [127, 128, 255, 256, 32767, 32768, 65535, 65536, 2**31 - 1]


def _target(condition: dict[str, Any]) -> Target:
    return read_condition(condition).alternatives[0]


REUSED = _target({"checks": {"any": "reuse"}})


@functools.cache
def layer_targets() -> list[Target]:
    """The usual layers stand between the others."""
    listed = read_yaml(Path(__file__).with_name("layers.yaml"), ())
    usual = list(map(_target, listed["usual"].values())) * _USUAL_TIMES
    # Vision, video, audio and language take turns, so that any start has some of each.
    others = list(map(_target, listed["others"].values()))
    others = [target for start in range(5) for target in others[start::5]]
    # A fast path that was written for a layer is also taken by its kin, with other channels.
    others += [tuple(entry for entry in target if not _fixes_channels(entry)) for target in others]
    return [one for pair in itertools.zip_longest(usual, others) for one in pair if one]


def _fixes_channels(entry: Entry) -> bool:
    return entry.key in ("in_channels", "out_channels") or (
        entry.key == "groups" and type(entry.wanted) is int and entry.wanted > 1
    )


def value_targets() -> Iterator[Target]:
    """Each word of each key that is chosen freely."""
    for choice in (choice for choice in CHOICES if choice.chance and choice.name != "split"):
        feature = FEATURES[choice.name]
        for role, view in itertools.product(feature.roles, feature.words):
            yield _target({choice.name: {role: view}})
        words = (
            [name for name in REGISTRY if REGISTRY[name].label]
            if choice.name == "checks"
            else feature.words
        )
        for word in () if feature.roles else words:
            yield _target(
                {choice.name: {"any": word} if choice.name in ("checks", "wrt") else word}
            )


def size_targets(scope: Condition, is_users: bool) -> Iterator[Target]:
    """The edges of each size, as near as the scope allows, and the bounds that the scope names.
    `is_users` says whether the cases are for a scope, and so may run in a user's process."""
    entries = [entry for one in scope.alternatives for entry in one]
    for name, own in _EDGES.items():
        # Three or six vectors make a tile too.
        own = [*own, 24, 48, 96] if name.endswith("channels") else own
        steps = {1, *(step for entry in entries for step in _steps(entry, name))}
        edges = {
            (n + up * (step - 1)) // step * step for n in own for step in steps for up in (0, 1)
        }
        edges |= {n for key, wanted, _ in entries if key == name for n in _bounds(wanted)}
        for edge in sorted(n for n in edges if 0 < n <= 2 * max(own)):
            for axis in (1, 2, 3) if name == "input" else [1]:
                yield (_size_at(name, edge, axis),)
    for end in _TYPE_ENDS:
        # A transposed convolution would spread its output over as many positions.
        plain = _target({"op": "conv", "padding_mode": "zeros"})
        # On the last axis, oneDNN takes minutes and gigabytes to plan for such a stride.
        yield (*plain, _size_at("stride", end, 2 if is_users and end > 256 else 1))
        yield (*plain, _size_at("dilation", end, 1))
        if end < 2**31 - 1:
            yield (*plain, _size_at("padding_before", end, 1))


def split_targets() -> Iterator[Target]:
    """Each axis with each count of devices, and with each thing that makes a split hard."""
    hard: list[dict[str, Any]] = [{"uneven_parts": True}, {"checks": {"any": "second_order"}}]
    at_seams: list[dict[str, Any]] = [
        {"halo_excess": {"max": -1}, "uneven_parts": False},
        {"part_remainder": {"min": 1}},
        {"overlap": 0, "stride": {"any": {"min": 2}}, "padding": 0, "uneven_parts": False},
        {"kernel": 3, "stride": 1, "dilation": 1, "padding": 1, "uneven_parts": False},
        *(
            {"halo_excess": {"max": -1}, "groups": {"min": 2}, "overhang": {"min": 1}, "stride": n}
            for n in (1, 2)
        ),
    ]
    for op, axis in itertools.product(("conv", "conv_transpose"), AXES):
        further = at_seams if axis in SPATIAL else [{"kernel": 1}, {"groups": 1}]
        straddling = [{"straddling_groups": True}] * axis.endswith("channels")
        for entries in *({"devices": n} for n in (2, 3, 4)), *hard, *further, *straddling:
            yield _target({"op": op, "split": axis, "split_axes": 1, **entries})
        yield _target({"op": op, "split": {"any": axis}, "split_axes": 2})


def empty_targets() -> list[Target]:
    return [_target({"batch": 0}), (Entry("input", [1, 2], lambda case: not has_values(case)),)]


def _size_at(name: str, size: int, axis: int) -> Entry:
    """`axis` counts from the last, and is of no account for a size that has none."""
    feature = FEATURES[name]

    def test(case: Any) -> bool:
        if not feature.per_axis:
            return bool(feature.of(case) == size)
        return bool(case.conv.rank >= axis and feature.of(case)[-axis] == size)

    return Entry(name, size, test)


def _bounds(wanted: object) -> list[int]:
    ends = (wanted.get("min"), wanted.get("max")) if isinstance(wanted, dict) else ()
    return [end for end in ends if end]


def _steps(entry: Entry, name: str) -> Sequence[int]:
    """The numbers of which the entry makes a size a multiple."""
    key, wanted, _ = entry
    if key == "groups" and name.endswith("channels") and not isinstance(wanted, dict):
        return [
            n
            for n in (wanted if isinstance(wanted, list) else [wanted])
            if type(n) is int and n > 0
        ]
    related = key in (name, f"{name}_per_group") or name == "groups"
    if related and isinstance(wanted, dict) and "multiple_of" in wanted:
        return [wanted["multiple_of"]]
    return []
