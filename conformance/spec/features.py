"""The one table of a case's features.

Conditions test a feature by its name. The heat map and the groups of failures use its labels.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, sub
from typing import Any, get_args

from conformance.checks.registry import REGISTRY
from conformance.model.activations import ACTIVATIONS
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES
from conformance.model.geometry import formula_output, spans
from conformance.model.splits import AXES, SPATIAL
from conformance.spec import keys, splits
from conformance.spec.case import Case

Labels = Mapping[str, Callable[[Any], object]]
_YES_NO = (False, True)


@dataclass(frozen=True)
class Feature:
    name: str
    # A tuple stands for several values, such as one for each axis, and a mapping has one by role.
    # By default it is the field of `Conv` with this name.
    value: Callable[[Case], Any] | None = None
    # Its possible values, the plainest first, unless they are numbers.
    words: Sequence[Any] = ()
    per_axis: bool = False
    roles: Sequence[str] = ()
    # The keys that it follows from, for which a scope's numbers for it are worth trying.
    made_of: Sequence[str] = ()
    # Tests of its value under names for people: rows of the heat map, and further words for the
    # groups.
    rows: Labels = field(default_factory=dict)
    splits: Labels = field(default_factory=dict)

    def of(self, case: Case) -> Any:
        return self.value(case) if self.value else getattr(case.conv, self.name)


def _padding_style(case: Case) -> str:
    conv = case.conv
    if conv.padding_name:
        return conv.padding_name.removesuffix("_frames")
    if min(map(min, conv.padding)) < 0:
        return "negative"
    if any(before != after for before, after in conv.padding):
        return "uneven"
    wide = any(before >= span for (before, _), span in zip(conv.padding, spans(conv), strict=True))
    return "wide" if wide else "even"


def _overhang(case: Case, *ends: int) -> tuple[int, ...]:
    """By how much the padding exceeds `full`, which is the most that a kernel can use."""
    axes = zip(case.conv.padding, spans(case.conv), strict=True)
    return tuple(sum(amounts[end] - (span - 1) for end in ends) for amounts, span in axes)


def _slack(case: Case) -> tuple[int, ...]:
    """What is left of the input, or a transposed output, once windows are laid from its start."""
    conv = case.conv
    wide, narrow = (conv.output, conv.input) if conv.transposed else (conv.input, conv.output)
    axes = zip(wide, narrow, conv.stride, spans(conv), strict=True)
    return tuple(size - (count - 1) * stride - span for size, count, stride, span in axes)


def _stride_remainder(case: Case) -> tuple[int, ...]:
    conv = case.conv
    axes = zip(conv.output if conv.transposed else conv.input, conv.stride, strict=True)
    return tuple(size % max(stride, 1) for size, stride in axes)


def _depth_excess(case: Case) -> int:
    conv = case.conv
    return (conv.output if conv.transposed else conv.padded_input)[0] - spans(conv)[0]


def _idle_taps(case: Case) -> tuple[int, ...]:
    """On each axis, how many taps of the kernel meet nothing but padding."""
    conv = case.conv
    wide, narrow = (conv.output, conv.input) if conv.transposed else (conv.input, conv.output)
    found = []
    for axis, (before, _) in enumerate(conv.padding):
        stride = max(conv.stride[axis], 1)
        starts = (tap * conv.dilation[axis] - before for tap in range(conv.kernel[axis]))
        # For each tap, the first window in which it is not in front of the data.
        firsts = ((start, max(-(start // stride), 0)) for start in starts)
        found.append(sum(n >= narrow[axis] or at + n * stride >= wide[axis] for at, n in firsts))
    return tuple(found)


def usual_form(case: Case) -> Hashable:
    """Libraries have a kernel of its own for each of the layers that networks use most."""
    conv = case.conv
    usual = conv.rank == 2 and max(conv.dilation) == 1 and conv.padding_mode == "zeros"
    usual = usual and conv.stride in ((1, 1), (2, 2)) and (conv.groups == 1 or conv.depthwise)
    kernels = [(3, 3)] if conv.depthwise else [(1, 1), (3, 3)]
    return (conv.kernel, conv.stride, conv.depthwise) if usual and conv.kernel in kernels else None


def _wide_channels(case: Case) -> int:
    return case.conv.out_channels if case.conv.transposed else case.conv.in_channels


def _is(wanted: Any) -> Callable[[Any], object]:
    return lambda value: value == wanted


def _has(wanted: Any) -> Callable[[Any], object]:
    return lambda values: wanted in values


_VIEWED = get_args(keys.Viewed)
_EXPLICIT = ("even", "uneven", "negative", "wide")
_DTYPES = sorted(DTYPES, key=lambda name: name != DEFAULT_DTYPE)
_LAYOUTS = ("native", "channels_last", "channels_first")
_OPS = ("conv", "conv_transpose")
# fmt: off
_TABLE = [
    Feature("rank", rows={f"{n}-D": _is(n) for n in (1, 2, 3)}),
    Feature("op", lambda c: _OPS[c.conv.transposed], _OPS,
            rows={"transposed": _is("conv_transpose")}),
    Feature("split", lambda c: c.conv.split or ("none",), ("none", *AXES),
            rows={"split": lambda axes: axes != ("none",)},
            splits={f"split by {axis}": _has(axis) for axis in AXES}),
    Feature("devices", lambda c: c.conv.devices or (1,), splits={"a mesh": lambda n: len(n) > 1}),
    Feature("padding_mode", words=get_args(keys.PaddingMode),
            rows={"padding modes": lambda mode: mode != "zeros"},
            splits={f"{mode} padding": _is(mode) for mode in get_args(keys.PaddingMode)[1:]}),
    Feature("kernel", per_axis=True, rows={"1×1 kernel": lambda k: max(k) == 1},
            splits={"non-square kernel": lambda k: len(set(k)) > 1}),
    Feature("stride", per_axis=True, rows={"strided": lambda s: max(s) > 1},
            splits={"unequal strides": lambda s: len(set(s)) > 1}),
    Feature("dilation", per_axis=True, rows={"dilated": lambda d: max(d) > 1}),
    Feature("padding", lambda c: sum(c.conv.padding, ()), splits={"padded": any}),
    Feature("output_padding", per_axis=True, rows={"output padding": any}),
    Feature("input", per_axis=True, splits={"an axis > 64": lambda sizes: max(sizes) > 64}),
    Feature("separate_padding", lambda c: bool(c.conv.separate_padding), _YES_NO,
            rows={"separate padding": bool}),
    Feature("groups", splits={"groups > 1": lambda n: n > 1}),
    Feature("in_channels_per_group", lambda c: c.conv.in_channels // max(c.conv.groups, 1)),
    Feature("out_channels_per_group", lambda c: c.conv.out_channels // max(c.conv.groups, 1)),
    Feature("batch", rows={"empty batch": _is(0)}, splits={"batch > 1": lambda n: n > 1}),
    Feature("sequences", lambda c: bool(c.conv.sequences), _YES_NO,
            rows={"packed sequences": bool}),
    Feature("state", words=_YES_NO, rows={"state": bool}),
    Feature("batch_norm", words=_YES_NO, rows={"batch norm": bool}),
    Feature("activation", lambda c: c.conv.activation or "none", ("none", *ACTIVATIONS),
            rows={"activation": lambda name: name != "none"},
            splits={name: _is(name) for name in ACTIVATIONS}),
    Feature("residual", lambda c: c.conv.residual or "none", ("none", *get_args(keys.Side)),
            rows={"residual": lambda side: side != "none"}),
    Feature("bias", attrgetter("bias"), _YES_NO, rows={"bias": bool}),
    Feature("wrt", words=get_args(keys.Differentiable)),
    Feature("dtype", words=_DTYPES, rows={name: _is(name) for name in DTYPES},
            splits={"half precision": lambda name: DTYPES[name].itemsize == 2}),
    Feature("autocast", lambda c: c.conv.autocast or "none", ("none", *get_args(keys.Autocast)),
            rows={"autocast": lambda dtype: dtype != "none"}),
    Feature("layout", words=_LAYOUTS,
            rows={name.replace("_", " "): _is(name) for name in _LAYOUTS[:0:-1]}),
    Feature("kernel_layout"),
    Feature("memory", attrgetter("conv.memory"), get_args(keys.Memory), roles=_VIEWED,
            rows={"strided views": lambda v: set(v.values()) != {"contiguous"}}),
    Feature("checks", attrgetter("checks"), tuple(REGISTRY),
            rows={check.label: _has(name) for name, check in REGISTRY.items() if check.label}),
    Feature("magnitude", lambda c: c.magnitude is not None, _YES_NO,
            splits={"a given magnitude": bool}),
    Feature("after", lambda c: bool(c.after), _YES_NO, rows={"after another call": bool}),

    *(Feature(name, made_of=("groups",), splits={f"{name} > {n}": n.__lt__ for n in (1, 16)})
      for name in ("in_channels", "out_channels")),
    Feature("split_axes", lambda c: len(c.conv.split or ())),
    Feature("split_in_space", lambda c: any(a in SPATIAL for a in c.conv.split or ()), _YES_NO),
    Feature("halo_excess", splits.halo_excess, splits={"short parts": lambda n: n < 0}),
    Feature("part_remainder", splits.part_remainder),
    Feature("uneven_parts", splits.has_uneven_parts, _YES_NO, splits={"uneven parts": bool}),
    Feature("straddling_groups", splits.has_straddling_groups, _YES_NO,
            splits={"straddling groups": bool}),
    Feature("final_state", words=_YES_NO, rows={"final state": bool}),
    Feature("first_sequence", lambda c: (c.conv.sequences or [0])[0]),
    Feature("state_excess", lambda c: min(c.conv.sequences or c.conv.input) - c.conv.history),
    Feature("wide_channels", _wide_channels, made_of=("in_channels", "out_channels", "groups")),
    Feature("depthwise", words=_YES_NO, rows={"depthwise": bool}),
    Feature("usual_layer", lambda c: bool(usual_form(c)), _YES_NO),
    Feature("equal_channels", lambda c: c.conv.in_channels == c.conv.out_channels, _YES_NO),
    Feature("grouped", lambda c: 1 < c.conv.groups != c.conv.in_channels, _YES_NO,
            rows={"grouped": bool}),
    Feature("padding_style", _padding_style, (*keys.PADDING_STYLES, *_EXPLICIT),
            rows={"same padding": _is("same"), "explicit padding": _EXPLICIT.__contains__,
                  "uneven padding": _is("uneven"), "negative padding": _is("negative")}),
    Feature("symmetric_padding", lambda c: all(a == b for a, b in c.conv.padding), _YES_NO,
            splits={"symmetric padding": bool}),
    Feature("padding_before", lambda c: tuple(a for a, _ in c.conv.padding), per_axis=True,
            made_of=("padding",)),
    Feature("padding_after", lambda c: tuple(b for _, b in c.conv.padding), per_axis=True,
            made_of=("padding",)),
    Feature("overhang_before", lambda c: _overhang(c, 0), per_axis=True),
    Feature("overhang_after", lambda c: _overhang(c, 1), per_axis=True),
    Feature("overhang", lambda c: _overhang(c, 0, 1), per_axis=True),
    Feature("output", lambda c: formula_output(c.conv), per_axis=True,
            splits={"an output axis > 64": lambda sizes: max(sizes) > 64}),
    Feature("negative_axes", lambda c: sum(size < 0 for size in formula_output(c.conv))),
    Feature("span", lambda c: spans(c.conv), per_axis=True, made_of=("kernel",)),
    Feature("overlap", lambda c: tuple(map(sub, spans(c.conv), c.conv.stride)), per_axis=True),
    Feature("slack", _slack, per_axis=True),
    Feature("depth_excess", _depth_excess),
    Feature("idle_taps", _idle_taps, per_axis=True),
    Feature("square_dilation", lambda c: len(set(c.conv.dilation[-2:])) == 1, _YES_NO,
            splits={"unequal dilations": _is(False)}),
    Feature("square_stride", lambda c: len(set(c.conv.stride[-2:])) == 1, _YES_NO),
    Feature("last_stride", lambda c: c.conv.stride[-1], made_of=("stride",)),
    Feature("stride_remainder", _stride_remainder, per_axis=True),
    Feature("taps", lambda c: math.prod(c.conv.kernel), made_of=("kernel",)),
    Feature("positions", lambda c: math.prod(c.conv.output), made_of=("output",)),
    Feature("multiplications", lambda c: c.conv.multiplications, made_of=("input",)),
    Feature("elements", attrgetter("elements"), made_of=("input",)),
    Feature("unfolded", attrgetter("unfolded"), made_of=("input",)),
    Feature("terms", attrgetter("term_counts"), roles=("output", "input", "kernel", "bias"),
            made_of=("input", "in_channels", "out_channels")),
    Feature("data", attrgetter("data"), (*get_args(keys.DataKind), "literal"),
            splits={"separable data": _has("separable")}),
    Feature("cotangent", attrgetter("cotangent"), ("random", "ones", "literal"),
            splits={"a cotangent of ones": _is("ones")}),
    Feature("expect", lambda c: c.expect or "none",
            ("none", "rejected", "rejected_or_correct", "accepted"),
            rows={"invalid requests": _is("rejected")}),
]
# fmt: on
FEATURES: dict[str, Feature] = {feature.name: feature for feature in _TABLE}


def heat_rows() -> list[str]:
    return [label for feature in FEATURES.values() for label in feature.rows]


def all_labels() -> list[str]:
    """In the order of `labels_of`."""
    return [label for one in FEATURES.values() for label in {**one.splits, **one.rows}]


def labels_of(case: Case, splits: bool = False) -> dict[str, bool]:
    """Whether each row of the heat map holds for the case; with `splits`, each further word too."""
    found: dict[str, bool] = {}
    for feature in FEATURES.values():
        if tests := {**(feature.splits if splits else {}), **feature.rows}:
            value = feature.of(case)
            found |= {label: bool(test(value)) for label, test in tests.items()}
    return found
