"""Reads PyTorch's layers: as a model prints them, and in the snippet of a cuDNN error."""

import re
from collections.abc import Sequence
from typing import Any

from conformance.importers.found import Unrepresentable
from conformance.model.call_text import read_call
from conformance.model.dtypes import SPELLINGS

_SIZES = ("in_channels", "out_channels", "kernel_size", "stride", "padding")
# The constructors' arguments in their order, by whether the layer is transposed.
_ARGUMENTS = {
    False: (*_SIZES, "dilation", "groups", "bias", "padding_mode"),
    True: (*_SIZES, "output_padding", "groups", "bias", "dilation", "padding_mode"),
}
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
_METHODS = rf"(?:\.\w+{_BRACKETS})*"
_DATA = rf"\bdata = torch\.randn?(?P<made>{_BRACKETS}{_METHODS})"
_CHANGE = rf"\b(?P<name>data|net) = (?P=name)(?P<change>\.\w+{_BRACKETS}{_METHODS}(?P<index>\[)?)"
_LAYER = rf"(?<!\w)Conv(?P<transposed>Transpose)?(?P<rank>[123])d(?P<call>{_BRACKETS})"
# A layer of another class, by its name or by the way in which a convolution prints its sizes.
_OTHER = r"(?P<other>\w*Conv\w*)\([^()]*kernel_size=|\b\d+, \d+, kernel_size="
_DTYPES = {"float": "float32", **SPELLINGS, **{name: name for name in SPELLINGS.values()}}
# The methods that change nothing of a case, or only what their arguments say.
_PLAIN = (
    "to",
    "type",
    "contiguous",
    "cuda",
    "cpu",
    "clone",
    "detach",
    "requires_grad_",
    "eval",
    "train",
)


class Text:
    LINE = re.compile(f"{_DATA}|{_CHANGE}|{_LAYER}(?P<methods>{_METHODS})|{_OTHER}")

    def __init__(self, size: Sequence[int]) -> None:
        self._size = list(size)
        # The keys that a snippet's input gives to the next layer, and those of the last layer.
        self._data: dict[str, Any] = {}
        self._last: dict[str, Any] = {}

    def read(self, match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
        found = []
        for one in self.LINE.finditer(match.string):
            if one["made"]:
                self._data = {}
                self._data = _tensor(one["made"])
            elif one["change"]:
                self._change(one)
            elif one["call"]:
                data, self._data, self._last = self._data, {}, {}
                self._last = (data or self._input(int(one["rank"]))) | _layer(one)
                found.append((self._last, ""))
            else:
                name = one["other"] or "this layer"
                raise Unrepresentable(
                    f"{name} is no plain convolution, so what it computes is unknown"
                )
        return found

    def _change(self, match: re.Match[str]) -> None:
        keys = _settings(match["change"])
        if match["index"]:
            raise Unrepresentable(f"a part of the {match['name']} is taken")
        if self._data and match["name"] == "data":
            self._data |= keys
        elif self._last and not keys.items() <= ({"dtype": "float32"} | self._last).items():
            raise Unrepresentable(
                f"the {match['name']} is changed after the layer was made; the case lacks that, "
                "so put the change into the line that makes the data"
            )

    def _input(self, rank: int) -> dict[str, Any]:
        if len(self._size) not in (1, rank):
            example = "x".join(["32"] * rank)
            raise Unrepresentable(f"a layer has no input size; give one, as in --input {example}")
        return {"input": self._size * (rank // len(self._size))}


def _tensor(text: str) -> dict[str, Any]:
    """`text` has the arguments of `randn`, and the methods that are called on its result."""
    shape = re.match(r"\([\[(]?([\d, ]{1,99})", text)
    sizes = list(map(int, re.findall(r"\d+", shape[1]))) if shape else []
    if len(sizes) < 3:
        raise Unrepresentable("the shape of the data cannot be read")
    return {"batch": sizes[0], "input": sizes[2:], "dtype": "float32"} | _settings(f".to{text}")


def _settings(methods: str) -> dict[str, Any]:
    """The dtype and the layout that a chain of methods leaves."""
    keys = {}
    for name, arguments in re.findall(rf"\.(\w+)({_BRACKETS})", methods):
        if name not in (*_PLAIN, *_DTYPES):
            raise Unrepresentable(f"the method {name} is not understood")
        for word in [name] * (name in _DTYPES) + re.findall(r"torch\.(\w+)(?![\w(])", arguments):
            if word.startswith("channels_last") or word == "contiguous_format":
                keys["layout"] = "native" if word == "contiguous_format" else "channels_last"
            elif word not in _DTYPES:
                raise Unrepresentable(f"PyTorch has printed its dtype as {word}")
            else:
                keys["dtype"] = _DTYPES[word]
        if (name, arguments) == ("contiguous", "()"):
            keys["layout"] = "native"
    return keys


def _layer(match: re.Match[str]) -> dict[str, Any]:
    names = _ARGUMENTS[bool(match["transposed"])]
    placing = r",\s*(?:dtype|device)=[^,()]*"
    settings = _settings(f".to({''.join(re.findall(placing, match['call']))}){match['methods']}")
    try:
        arguments, keywords = read_call("layer" + re.sub(placing, "", match["call"]))
    except ValueError as error:
        raise Unrepresentable(f"a layer cannot be read: {error}") from None
    if unknown := [name for name in keywords if name not in names]:
        raise Unrepresentable(f"a layer has {', '.join(unknown)}, which a plain convolution lacks")
    given = {"bias": True} | dict(zip(names, arguments, strict=False)) | keywords
    keys = {name.removesuffix("_size"): given[name] for name in names if name in given}
    keys = {name: list(v) if isinstance(v, tuple) else v for name, v in keys.items()}
    return keys | settings | {"op": "conv_transpose" if match["transposed"] else "conv"}
