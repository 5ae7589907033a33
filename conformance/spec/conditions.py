"""Conditions on what a case is, as in a backend's `scope` and a known issue's `when`."""

import itertools
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from conformance.model.activations import ACTIVATIONS, parsed
from conformance.spec import keys, spelling
from conformance.spec.case import Case
from conformance.spec.device_tests import DEVICE_KEYS, Facts, device_test
from conformance.spec.features import FEATURES
from conformance.spec.problems import Problem, line_of
from conformance.spec.validation import unknown, validate

Test = Callable[[Any], bool]
Written = dict[str, Any] | list[dict[str, Any]]
CONDITION = "a mapping from keys of a case to values, or a list of such mappings"
_BOUNDS = ("min", "max", "multiple_of")
_OPERATORS = (*_BOUNDS, "any", "not")


class Entry(NamedTuple):
    key: str
    wanted: Any
    # It takes a case or, for a key that asks about the device, the device's facts.
    test: Test

    def __str__(self) -> str:
        text = f"{self.key}: {self.wanted}".replace("'", "")
        return text.replace("True", "true").replace("False", "false")


@dataclass(frozen=True)
class Condition:
    """Holds where every entry of some alternative does."""

    alternatives: tuple[tuple[Entry, ...], ...]

    def __hash__(self) -> int:
        return hash(tuple(tuple(map(str, entries)) for entries in self.alternatives))

    @property
    def keys(self) -> set[str]:
        return {entry.key for entries in self.alternatives for entry in entries}

    def holds(self, case: Case, facts: Facts | None = None) -> bool:
        return any(
            all(test(facts or {} if key in DEVICE_KEYS else case) for key, _, test in entries)
            for entries in self.alternatives
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition) and hash(self) == hash(other)

    def unmet(self, *cases: Case) -> list[Entry]:
        """The entries that some of the cases fail, of the alternative that comes nearest."""
        failed = ([e for e in one if not all(map(e.test, cases))] for one in self.alternatives)
        return min(failed, key=len)

    def only(self, keys: Collection[str]) -> "Condition":
        """What it says of these keys."""
        kept = (tuple(entry for entry in one if entry.key in keys) for one in self.alternatives)
        return Condition(tuple(kept))

    def __and__(self, other: "Condition") -> "Condition":
        pairs = itertools.product(self.alternatives, other.alternatives)
        return Condition(tuple(one + two for one, two in pairs))


def read_condition(given: Written) -> Condition:
    alternatives = given if isinstance(given, list) else [given]
    return Condition(tuple(tuple(_entry(one, name) for name in one) for one in alternatives))


def _entry(written: dict[str, Any], name: str) -> Entry:
    key, wanted = spelling.key(name), written[name]
    try:
        return Entry(key, wanted, (device_test if key in DEVICE_KEYS else _test)(key, wanted))
    except Problem as problem:
        raise Problem(str(problem), line=line_of(written, name)) from None


def read_scope(given: Written) -> Condition:
    scope = read_condition(given)
    for key in sorted(scope.keys & set(DEVICE_KEYS)):
        raise Problem(
            f"a scope chooses the same cases on every device, so it cannot test {key}", "scope"
        )
    return scope


def named_values(scope: Condition) -> list[tuple[str, Condition]]:
    """Each alternative of several, and each value of a list, with the words that name it."""
    found = []
    for entries in scope.alternatives:
        own = Condition((entries,))
        if len(scope.alternatives) > 1:
            found.append((f"{{{', '.join(map(str, entries))}}}", own))
        for key, wanted, _ in entries:
            for value in wanted if isinstance(wanted, list) and len(wanted) > 1 else ():
                # A case has several of these, and any of them will do.
                several = key in ("wrt", "checks", "memory", "data")
                written = {"any": value} if several else [value]
                one = read_condition({key: written})
                found.append((f"{{{Entry(key, value, bool)}}}", own & one))
    return found


def _test(key: str, wanted: Any) -> Test:
    """A test of a case."""
    if key == "any_axis":
        return _axis_test(wanted)
    if key not in FEATURES:
        raise Problem(unknown("key", key, [*FEATURES, "any_axis", *DEVICE_KEYS]))
    if isinstance(wanted, dict) and list(wanted) == ["not"]:
        opposite = _test(key, wanted["not"])
        return lambda case: not opposite(case)
    if isinstance(wanted, dict) and FEATURES[key].roles and not wanted.keys() & set(_OPERATORS):
        return _role_test(key, wanted)
    if special := _special(key, spelling.value(key, wanted)):
        return special
    some = isinstance(wanted, dict) and list(wanted) == ["any"]
    fits = _value_test(key, wanted["any"] if some else wanted)

    def test(case: Case) -> bool:
        values = FEATURES[key].of(case)
        values = tuple(values.values()) if isinstance(values, dict) else values
        return (any if some else all)(map(fits, values if isinstance(values, tuple) else [values]))

    return test


def _axis_test(wanted: Any) -> Test:
    per_axis = [name for name, feature in FEATURES.items() if feature.per_axis]
    if not isinstance(wanted, dict) or not wanted or not wanted.keys() <= set(per_axis):
        raise Problem(f"any_axis takes a mapping whose keys are among {', '.join(per_axis)}")
    tests = [(FEATURES[key].of, _value_test(key, value)) for key, value in wanted.items()]
    return lambda case: any(
        all(fits(read(case)[axis]) for read, fits in tests) for axis in range(case.conv.rank)
    )


def _role_test(key: str, wanted: dict[str, Any]) -> Test:
    read, roles = FEATURES[key].of, FEATURES[key].roles
    for role in wanted.keys() - roles:
        raise Problem(unknown(f"key under {key}", role, roles))
    tests = {role: _value_test(key, value) for role, value in wanted.items()}
    # An operand that is dense may be missing from `memory`.
    return lambda case: all(
        fits(read(case).get(role, "contiguous")) for role, fits in tests.items()
    )


def _special(key: str, wanted: Any) -> Test | None:
    """Words where the key is otherwise numbers, and whole per-axis lists."""
    options = wanted if isinstance(wanted, list) else [wanted]
    if key == "groups" and wanted == "depthwise":
        return FEATURES["depthwise"].of
    if key == "activation" and any(_has_parameters(option) for option in options):
        exact = [_activation(option) for option in options if _has_parameters(option)]
        named = [_value_test(key, option) for option in options if not _has_parameters(option)]
        return lambda case: (
            (case.conv.activation, case.conv.activation_parameters) in exact
            or any(fits(FEATURES[key].of(case)) for fits in named)
        )
    if key == "padding" and options and all(o in get_args(keys.PaddingName) for o in options):
        names = [*options, *["causal_frames"] * ("causal" in options)]
        return lambda case: case.conv.padding_name in names
    if not FEATURES[key].words and options and all(isinstance(option, list) for option in options):
        return lambda case: any(way in [*options, options] for way in _as_written(case, key))
    return None


def _has_parameters(activation: Any) -> bool:
    return isinstance(activation, dict) and bool(activation.keys() & ACTIVATIONS.keys())


def _activation(written: Any) -> tuple[str | None, tuple[float, ...]]:
    return parsed(validate(keys.Keys, {"activation": written}, "a condition").activation)


def _as_written(case: Case, key: str) -> list[Any]:
    """The lists that spell a case's value for a key."""
    values = FEATURES[key].of(case)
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
    allowed = FEATURES[key].words
    is_word = bool(allowed) or key == "kernel_layout"
    if is_word and isinstance(wanted, str | bool):
        word = spelling.value(key, wanted)
        if key == "layout" and re.fullmatch(r"NC(W|HW|DHW)|N(W|HW|DHW)C", str(word)):
            word = "channels_last" if word.endswith("C") else "channels_first"
        if key == "kernel_layout" and not _is_kernel_layout(str(word)):
            raise Problem(f"kernel_layout={wanted}: expected native, or letters such as OIHW")
        if allowed and word not in allowed:
            raise Problem(unknown(key, str(wanted), map(str, allowed)))
        return lambda value: bool(value == word)
    bounds = wanted if isinstance(wanted, dict) else {"min": wanted, "max": wanted}
    if not is_word and bounds and all(k in _BOUNDS and type(v) is int for k, v in bounds.items()):
        least, most = bounds.get("min", -math.inf), bounds.get("max", math.inf)
        step = bounds.get("multiple_of", 1)
        if least > most or step < 1:
            cause = "min is above max" if least > most else "multiple_of is below 1"
            raise Problem(f"{key}={wanted!r} holds for nothing, as {cause}")
        return lambda value: bool(least <= value <= most and value % step == 0)
    raise Problem(
        f"{key}={wanted!r}: expected a value, a list of alternatives, or a mapping with "
        f"{', '.join(_OPERATORS)}"
    )
