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
_DATA = r"\bdata = torch\.randn\(\[(?P<shape>[\d, ]{1,99})\], dtype=torch\.(?P<dtype>\w+)"
_CALL = r"(?P<call>\((?:[^()]|\([^()]*\))*\))"
_LAYER = r"(?<![a-zA-Z])Conv(?P<transposed>Transpose)?(?P<rank>[123])d" + _CALL


class Text:
    LINE = re.compile(f"{_DATA}|{_LAYER}")

    def __init__(self, size: Sequence[int]) -> None:
        self._size = list(size)
        # The line of a snippet that makes the input of the next layer.
        self._data: re.Match[str] | None = None

    def read(self, match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
        found = []
        for one in self.LINE.finditer(match.string):
            data, self._data = self._data, one if one["shape"] else None
            if not one["shape"]:
                found.append((_layer(one) | self._input(data, int(one["rank"])), ""))
        return found

    def _input(self, data: re.Match[str] | None, rank: int) -> dict[str, Any]:
        if not data:
            if len(self._size) not in (1, rank):
                example = "x".join(["32"] * rank)
                raise Unrepresentable(
                    f"a layer has no input size; give one, as in --input {example}"
                )
            return {"input": self._size * (rank // len(self._size))}
        if data["dtype"] not in (*SPELLINGS, *SPELLINGS.values(), "float"):
            raise Unrepresentable(f"PyTorch has printed its dtype as {data['dtype']}")
        return {
            "batch": int(data["shape"].partition(",")[0] or 0),
            "input": list(map(int, re.findall(r"\d+", data["shape"])))[2:],
            "dtype": (SPELLINGS | {"float": "float32"}).get(data["dtype"], data["dtype"]),
            "layout": "channels_last" if "channels_last" in data.string else "native",
        }


def _layer(match: re.Match[str]) -> dict[str, Any]:
    names = _ARGUMENTS[bool(match["transposed"])]
    try:
        arguments, keywords = read_call(f"layer{match['call']}")
    except ValueError as error:
        raise Unrepresentable(f"a layer cannot be read: {error}") from None
    given = {"bias": True} | dict(zip(names, arguments, strict=False)) | keywords
    keys = {name.removesuffix("_size"): given[name] for name in names if name in given}
    keys = {name: list(v) if isinstance(v, tuple) else v for name, v in keys.items()}
    return keys | {"op": "conv_transpose" if match["transposed"] else "conv"}
