"""Conditions on what a case is, as in a backend's `scope` and a known issue's `when`."""

import itertools
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from conformance.model.geometry import formula_output, spans
from conformance.spec import keys, spelling
from conformance.spec.case import Case
from conformance.spec.device_tests import DEVICE_KEYS, DeviceTest, Facts, device_test
from conformance.spec.source import Problem, line_of
from conformance.spec.validation import unknown

Test = Callable[[Any], bool]
Written = dict[str, Any] | list[dict[str, Any]]
CONDITION = "a mapping from keys of a case to values, or a list of such mappings"


def _field(name: str) -> Callable[[Case], Any]:
    return lambda case: getattr(case.conv, name)


def _overhang(case: Case, end: int) -> tuple[int, ...]:
    """By how much the padding exceeds `full`, which is the most that a kernel can use."""
    axes = zip(case.conv.padding, spans(case.conv), strict=True)
    return tuple(amounts[end] - (span - 1) for amounts, span in axes)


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


# A tuple stands for several values, such as one per axis.
_NUMBERS: dict[str, Callable[[Case], Any]] = {
    **{name: _field(name) for name in ("rank", "batch", "in_channels", "out_channels", "groups")},
    **{name: _field(name) for name in ("input", "kernel", "stride", "dilation", "output_padding")},
    "padding": lambda case: sum(case.conv.padding, ()),
    "output": lambda case: formula_output(case.conv),
    "span": lambda case: spans(case.conv),
    "padding_before": lambda case: tuple(before for before, _ in case.conv.padding),
    "padding_after": lambda case: tuple(after for _, after in case.conv.padding),
    "overhang_before": lambda case: _overhang(case, 0),
    "overhang_after": lambda case: _overhang(case, 1),
    "overhang": lambda case: tuple(map(operator.add, _overhang(case, 0), _overhang(case, 1))),
    "slack": _slack,
    "terms": lambda case: tuple(case.term_counts.values()),
    "stride_remainder": _stride_remainder,
    "taps": lambda case: math.prod(case.conv.kernel),
    "elements": lambda case: case.elements,
    "unfolded": lambda case: case.unfolded,
    "positions": lambda case: math.prod(case.conv.output),
    "in_channels_per_group": lambda case: case.conv.in_channels // max(case.conv.groups, 1),
    "out_channels_per_group": lambda case: case.conv.out_channels // max(case.conv.groups, 1),
}
_WORDS: dict[str, tuple[Callable[[Case], Any], tuple[Any, ...] | None]] = {
    "op": (lambda c: "conv_transpose" if c.conv.transposed else "conv", ("conv", "conv_transpose")),
    "dtype": (_field("dtype"), get_args(keys.Dtype)),
    "autocast": (lambda case: case.conv.autocast or "none", (*get_args(keys.Autocast), "none")),
    "layout": (_field("layout"), ("native", "channels_first", "channels_last")),
    "kernel_layout": (_field("kernel_layout"), None),
    "padding_mode": (_field("padding_mode"), ("zeros", "reflect", "replicate", "circular")),
    "bias": (lambda case: case.bias, (True, False)),
    "depthwise": (_field("depthwise"), (True, False)),
    "symmetric_padding": (lambda c: all(a == b for a, b in c.conv.padding), (True, False)),
    "memory": (lambda case: tuple(case.conv.memory.values()), get_args(keys.Memory)),
    "wrt": (_field("wrt"), get_args(keys.Operand)),
    "data": (lambda case: case.data, (*get_args(keys.DataKind), "literal")),
    "cotangent": (lambda case: case.cotangent, ("random", "ones", "literal")),
    "expect": (
        lambda case: case.expect or "none",
        ("rejected", "rejected_or_correct", "accepted", "none"),
    ),
}
_PER_AXIS = ["input", "kernel", "stride", "dilation", "output_padding", "output", "span"]
_PER_AXIS += ["padding_before", "padding_after", "overhang_before", "overhang_after"]
_PER_AXIS += ["overhang", "slack"]
_BY_ROLE: dict[str, tuple[Callable[[Case], Any], tuple[str, ...]]] = {
    "memory": (
        lambda case: {"bias": "contiguous", **case.conv.memory},
        ("input", "kernel", "bias", "cotangent"),
    ),
    "terms": (lambda case: case.term_counts, ("output", "input", "kernel", "bias")),
}
_OPERATORS = ("min", "max", "any", "not")


class _Alternative(NamedTuple):
    of_case: tuple[Test, ...]
    of_device: tuple[DeviceTest, ...]


@dataclass(frozen=True)
class Condition:
    """Holds where every test of some alternative does."""

    alternatives: tuple[_Alternative, ...]
    # The keys that it was written with.
    keys: frozenset[str]

    def holds(self, case: Case, facts: Facts | None = None) -> bool:
        return any(
            all(test(case) for test in of_case) and all(test(facts or {}) for test in of_device)
            for of_case, of_device in self.alternatives
        )

    def __and__(self, other: "Condition") -> "Condition":
        pairs = itertools.product(self.alternatives, other.alternatives)
        joined = (_Alternative(a.of_case + b.of_case, a.of_device + b.of_device) for a, b in pairs)
        return Condition(tuple(joined), self.keys | other.keys)


def read_condition(given: Written) -> Condition:
    alternatives, used = [], set()
    for written in given if isinstance(given, list) else [given]:
        of_case, of_device = [], []
        for name, wanted in written.items():
            used.add(key := spelling.key(name))
            try:
                if key in DEVICE_KEYS:
                    of_device.append(device_test(key, wanted))
                else:
                    of_case.append(_test(key, wanted))
            except Problem as problem:
                raise Problem(str(problem), line=line_of(written, name)) from None
        alternatives.append(_Alternative(tuple(of_case), tuple(of_device)))
    return Condition(tuple(alternatives), frozenset(used))


def read_scope(given: Written) -> Condition:
    scope = read_condition(given)
    for key in sorted(scope.keys & set(DEVICE_KEYS)):
        raise Problem(
            f"a scope chooses cases before the backend starts, so it cannot test {key}", "scope"
        )
    return scope


def _test(key: str, wanted: Any) -> Test:
    """A test of a case."""
    if key == "any_axis":
        return _axis_test(wanted)
    if key not in _NUMBERS and key not in _WORDS:
        raise Problem(unknown("key", key, [*_NUMBERS, *_WORDS, "any_axis", *DEVICE_KEYS]))
    if isinstance(wanted, dict) and list(wanted) == ["not"]:
        opposite = _test(key, wanted["not"])
        return lambda case: not opposite(case)
    if isinstance(wanted, dict) and key in _BY_ROLE and not wanted.keys() & set(_OPERATORS):
        return _role_test(key, wanted)
    if special := _special(key, spelling.value(key, wanted)):
        return special
    some = isinstance(wanted, dict) and list(wanted) == ["any"]
    fits = _value_test(key, wanted["any"] if some else wanted)
    read = _NUMBERS.get(key) or _WORDS[key][0]

    def test(case: Case) -> bool:
        values = read(case)
        return (any if some else all)(map(fits, values if isinstance(values, tuple) else [values]))

    return test


def _axis_test(wanted: Any) -> Test:
    if not isinstance(wanted, dict) or not wanted or not wanted.keys() <= set(_PER_AXIS):
        raise Problem(f"any_axis takes a mapping whose keys are among {', '.join(_PER_AXIS)}")
    tests = [(_NUMBERS[key], _value_test(key, value)) for key, value in wanted.items()]
    return lambda case: any(
        all(fits(read(case)[axis]) for read, fits in tests) for axis in range(case.conv.rank)
    )


def _role_test(key: str, wanted: dict[str, Any]) -> Test:
    read, roles = _BY_ROLE[key]
    for role in wanted.keys() - roles:
        raise Problem(unknown(f"key under {key}", role, roles))
    tests = {role: _value_test(key, value) for role, value in wanted.items()}
    return lambda case: all(fits(read(case)[role]) for role, fits in tests.items())


def _special(key: str, wanted: Any) -> Test | None:
    """Words where the key is otherwise numbers, and whole per-axis lists."""
    options = wanted if isinstance(wanted, list) else [wanted]
    if key == "groups" and wanted == "depthwise":
        return _field("depthwise")
    if key == "padding" and options and all(o in get_args(keys.PaddingName) for o in options):
        return lambda case: case.conv.padding_name in options
    if key in _NUMBERS and options and all(isinstance(option, list) for option in options):
        return lambda case: any(way in [*options, options] for way in _as_written(case, key))
    return None


def _as_written(case: Case, key: str) -> list[Any]:
    """The lists that spell a case's value for a key."""
    values = _NUMBERS[key](case)
    ways: list[Any] = [list(values)] if isinstance(values, tuple) else []
    if key == "padding":
        ways.append([list(amounts) for amounts in case.conv.padding])
        if values[::2] == values[1::2]:
            ways.append(list(values[::2]))
    return ways


def _is_kernel_layout(word: str) -> bool:
    spatial, channels = re.sub("[OIM]", "", word), sorted(re.sub("[DHW]", "", word))
    return word == "native" or (
        spatial in ("W", "HW", "DHW") and channels in (["I", "O"], ["I", "M"])
    )


def _value_test(key: str, wanted: Any) -> Test:
    """A test of one value."""
    if isinstance(wanted, list) and wanted:
        tests = [_value_test(key, option) for option in wanted]
        return lambda value: any(test(value) for test in tests)
    if key in _WORDS and isinstance(wanted, str | bool):
        word, allowed = spelling.value(key, wanted), _WORDS[key][1]
        if key == "layout" and re.fullmatch(r"NC(W|HW|DHW)|N(W|HW|DHW)C", str(word)):
            word = "channels_last" if word.endswith("C") else "channels_first"
        if key == "kernel_layout" and not _is_kernel_layout(str(word)):
            raise Problem(f"kernel_layout={wanted}: expected native, or letters such as OIHW")
        if allowed and word not in allowed:
            raise Problem(unknown(key, str(wanted), map(str, allowed)))
        return lambda value: bool(value == word)
    if key in _NUMBERS:
        bounds = wanted if isinstance(wanted, dict) else {"min": wanted, "max": wanted}
        if bounds and all(k in ("min", "max") and type(v) is int for k, v in bounds.items()):
            if bounds.get("min", -math.inf) > bounds.get("max", math.inf):
                raise Problem(f"{key}={wanted!r} holds for nothing, as min is above max")
            return lambda value: bool(bounds.get("min", value) <= value <= bounds.get("max", value))
    raise Problem(
        f"{key}={wanted!r}: expected a value, a list of alternatives, or a mapping with "
        f"{', '.join(_OPERATORS)}"
    )
