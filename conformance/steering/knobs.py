"""The sizes of a case that a kernel's conditions read, and how to turn one and keep the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from conformance.checks.registry import DEFAULT_CHECKS, applicable, default_checks
from conformance.model.conv import Conv
from conformance.model.geometry import amounts_of, formula_output
from conformance.spec.case import Case
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

_COUNTS = ("batch", "groups", "in_channels", "out_channels", "in_per_group", "out_per_group")
_PER_AXIS = ("input", "output", "kernel", "stride", "dilation", "padding", "before", "after")
_SIZE_KEYS = ("batch", "groups", "in_channels", "out_channels", "input", "kernel", "stride")
# What a steered case does not take over from the one that it is made from.
_DROPPED = ("after", "magnitude", "data", "cotangent", "expect", "seed", "repeat")


class Knob(NamedTuple):
    name: str
    # Counted from the last, which is -1. A count has 0.
    axis: int = 0

    def of(self, conv: Conv) -> int:
        name, axis = self
        if name.endswith("_per_group"):
            return int(getattr(conv, name.replace("per_group", "channels")) // conv.groups)
        if name in ("padding", "before", "after"):
            return conv.padding[axis][name == "after"]
        return int(getattr(conv, name)[axis] if axis else getattr(conv, name))

    def turned(self, conv: Conv, value: int, keeps_shape: bool) -> Conv:
        """With `keeps_shape`, axes or channels that are equal stay so. Raises ValueError."""
        if value < (self.name not in ("padding", "before", "after")):
            raise ValueError(value)
        if not self.axis:
            return _with_count(conv, self.name, value, keeps_shape)
        own = self.of(conv)
        for axis in range(-conv.rank, 0):
            if axis == self.axis or (keeps_shape and Knob(self.name, axis).of(conv) == own):
                conv = _with_axis(conv, self.name, axis, value)
        return conv


def knobs_of(conv: Conv) -> list[Knob]:
    axes = range(-conv.rank, 0)
    return [*map(Knob, _COUNTS), *(Knob(name, axis) for name in _PER_AXIS for axis in axes)]


def values_of(conv: Conv) -> dict[Knob, int]:
    return {knob: knob.of(conv) for knob in knobs_of(conv)}


def _with_count(conv: Conv, name: str, value: int, keeps_shape: bool) -> Conv:
    if name == "batch":
        return replace(conv, batch=value)
    groups, totals = conv.groups, {"in": conv.in_channels, "out": conv.out_channels}
    each = {side: total // groups for side, total in totals.items()}
    side = name.partition("_")[0]
    if name == "groups":
        groups = value
        # Where the groups divide the channels, those may stay.
        stay = {s: n // value for s, n in totals.items() if n % value == 0 and not keeps_shape}
        each |= stay | ({"in": 1, "out": stay.get("out", 1)} if value == totals["in"] > 1 else {})
    elif name.endswith("channels") and conv.depthwise and (side == "in" or keeps_shape):
        each["out"] = each["out"] if side == "in" or value % each["out"] == 0 else 1
        groups = value // each[side]
    else:
        if name.endswith("channels") and value % groups:
            groups, each = 1, totals
        value //= groups if name.endswith("channels") else 1
        is_equal = keeps_shape and each["in"] == each["out"] > 1
        each = dict.fromkeys(each, value) if is_equal else each | {side: value}
    channels = {f"{side}_channels": groups * size for side, size in each.items()}
    return replace(conv, groups=groups, **channels)  # type: ignore[arg-type]


def _with_axis(conv: Conv, name: str, axis: int, value: int) -> Conv:
    def at(values: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
        return tuple(new if n == axis % conv.rank else old for n, old in enumerate(values))

    def with_output(conv: Conv, size: int) -> Conv:
        more, stride = size - formula_output(conv)[axis], conv.stride[axis]
        more = -(-more // stride) if conv.transposed else more * stride
        return replace(conv, input=at(conv.input, max(conv.input[axis] + more, 1)))

    if name == "output":
        conv = with_output(conv, value)
    elif name in ("padding", "before", "after"):
        before, after = conv.padding[axis]
        pair = before if name == "after" else value, after if name == "before" else value
        conv = replace(conv, padding=at(conv.padding, pair), padding_name=None)
    else:
        conv = replace(conv, **{name: at(getattr(conv, name), value)})  # type: ignore[arg-type]
    conv = _settled(conv)
    return conv if conv.output[axis] > 0 else _settled(with_output(conv, 2))


def _settled(conv: Conv) -> Conv:
    extra = tuple(min(n, s - 1) for n, s in zip(conv.output_padding, conv.stride, strict=True))
    conv = replace(conv, output_padding=extra)
    if conv.padding_name:
        conv = replace(conv, padding=amounts_of(conv, conv.padding_name))
    return replace(conv, output=formula_output(conv))


def sizes_of(conv: Conv) -> dict[str, Any]:
    """As the keys of a case."""
    keys = {name: getattr(conv, name) for name in (*_SIZE_KEYS, "dilation", "output_padding")}
    return keys | {"padding": conv.padding_name or conv.padding}


def changed(case: Case, changes: Mapping[str, Any]) -> Case | None:
    """The case with other keys and the usual data, if that is valid."""
    keys = {k: v for k, v in case.keys().items() if k not in _DROPPED} | dict(changes)
    if keys["bias"] != case.bias:
        wrt = [role for role in keys["wrt"] if role != "bias"]
        keys["wrt"] = [*wrt, "bias"] if keys["bias"] and wrt else wrt
    if not keys["bias"]:
        keys["memory"] = {role: view for role, view in keys["memory"].items() if role != "bias"}
    if keys.get("sequences") and sum(keys["sequences"]) != keys["input"][0]:
        *first, _ = keys["sequences"]
        keys["sequences"] = [*first, keys["input"][0] - sum(first)]
    further = [name for name in keys["checks"] if name not in DEFAULT_CHECKS]
    keys["checks"] = applicable([*default_checks(keys["wrt"]), *further], keys["wrt"])
    try:
        found = resolve(keys)
    except Problem:
        return None
    return None if found.may_be_refused or found.separable else found
