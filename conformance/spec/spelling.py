"""The frameworks' own spellings of keys and values, brought to ours."""

import re
from typing import Any

from conformance.model.dtypes import SPELLINGS
from conformance.spec.source import Located, Problem, line_of

_KEYS = {
    "strides": "stride",
    "window_strides": "stride",
    "kernel_size": "kernel",
    "dilations": "dilation",
    "dilation_rate": "dilation",
    "rhs_dilation": "dilation",
    "filters": "out_channels",
    "data_format": "layout",
    "use_bias": "bias",
    "batch_size": "batch",
    "group": "groups",
    "feature_group_count": "groups",
    "filter_shape": "kernel_shape",
    "weight_shape": "kernel_shape",
}
_WORDS = {
    "dtype": SPELLINGS,
    "autocast": SPELLINGS | {"mixed_float16": "float16", "mixed_bfloat16": "bfloat16"},
    "op": dict.fromkeys(["convtranspose", "transposed_conv", "deconv"], "conv_transpose"),
    "padding": {"same_upper": "same"},
    "padding_mode": {"zero": "zeros", "edge": "replicate", "wrap": "circular"},
    "layout": {"ncl": "NCW", "nlc": "NWC"},
}
_CASELESS = {*_WORDS, "kernel_layout", "groups", "memory", "wrt", "data", "cotangent", "checks"}
_CASELESS |= {"expect", "expand", "magnitude"}
_LIBRARY = re.compile(r"^(torch|tf|np|numpy|jnp)\.")
_LETTERS = re.compile(r"[ncoimdhw]{3,5}")


def key(written: str) -> str:
    plain = written.strip().lower().replace("-", "_").replace(" ", "_")
    return _KEYS.get(plain, plain)


def value(name: str, written: Any) -> Any:
    if name not in _CASELESS:
        return written
    if isinstance(written, list):
        return [value(name, item) if isinstance(item, str) else item for item in written]
    if isinstance(written, dict):
        return {key(inner): value(name, item) for inner, item in written.items()}
    if not isinstance(written, str) or written.endswith(".npz"):
        return written
    word = _LIBRARY.sub("", written.strip().lower()).replace("-", "_").replace(" ", "_")
    if name.endswith("layout") and _LETTERS.fullmatch(word):
        return word.upper()
    return _WORDS.get(name, {}).get(word, word)


def keys(written: dict[str, Any]) -> Located:
    """The mapping in our spelling. A key with no value counts as left out."""
    mapping, spelled = Located(line_of(written) or 1), dict[str, str]()
    for name, item in written.items():
        ours, line = key(name), line_of(written, name) or 1
        if ours in spelled:
            raise Problem(f"{spelled[ours]} and {name} are the same key; give one", line=line)
        spelled[ours] = name
        if item is not None:
            mapping.put(ours, value(ours, item), line)
    return mapping
