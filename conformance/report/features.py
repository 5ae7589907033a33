"""The features by which cases are summarised, each a test of a case's resolved keys."""

from collections.abc import Callable, Mapping
from typing import Any

from conformance.checks.registry import REGISTRY
from conformance.model.dtypes import DTYPES

Keys = Mapping[str, Any]
CHECK_FEATURES = {check.feature: name for name, check in REGISTRY.items() if check.feature}


def _equals(key: str, value: Any) -> Callable[[Keys], bool]:
    return lambda keys: bool(keys[key] == value)


def _rank(rank: int) -> Callable[[Keys], bool]:
    return lambda keys: len(keys["input"]) == rank


def _checks(name: str) -> Callable[[Keys], bool]:
    return lambda keys: name in keys["checks"]


def _amounts(keys: Keys) -> list[list[int]]:
    return [] if isinstance(keys["padding"], str) else list(keys["padding"])


FEATURES: dict[str, Callable[[Keys], bool]] = {
    **{f"{rank}-D": _rank(rank) for rank in (1, 2, 3)},
    "transposed": _equals("op", "conv_transpose"),
    "strided": lambda k: max(k["stride"]) > 1,
    "dilated": lambda k: max(k["dilation"]) > 1,
    "grouped": lambda k: 1 < k["groups"] != k["in_channels"],
    "depthwise": lambda k: 1 < k["groups"] == k["in_channels"],
    "1×1 kernel": lambda k: max(k["kernel"]) == 1,
    "bias": _equals("bias", True),
    "same padding": _equals("padding", "same"),
    "explicit padding": lambda k: bool(_amounts(k)),
    "uneven padding": lambda k: any(before != after for before, after in _amounts(k)),
    "negative padding": lambda k: any(min(amounts) < 0 for amounts in _amounts(k)),
    "padding modes": lambda k: k["padding_mode"] != "zeros",
    "output padding": lambda k: any(k["output_padding"]),
    "channels first": _equals("layout", "channels_first"),
    "channels last": _equals("layout", "channels_last"),
    "strided views": lambda k: any(view != "contiguous" for view in k["memory"].values()),
    **{dtype: _equals("dtype", dtype) for dtype in DTYPES},
    "autocast": lambda k: bool(k.get("autocast")),
    "empty batch": _equals("batch", 0),
    "invalid requests": lambda k: k.get("expect") == "rejected",
    **{feature: _checks(check) for feature, check in CHECK_FEATURES.items()},
}


def features_of(keys: Keys) -> list[str]:
    return [name for name, holds in FEATURES.items() if holds(keys)]
