"""Reads the convolution lines of an ONEDNN_VERBOSE log."""

import re
from typing import Any

from conformance.importers.found import Unrepresentable
from conformance.model.dtypes import SPELLINGS
from conformance.model.geometry import span

# Lines such as create:dispatch tell of kernels that were turned down, often for an inner problem.
LINE = re.compile(
    r"(?:onednn|dnnl|mkldnn)_verbose,.*?\b(?:exec(?::external)?|create(?::\w*cache_\w+|:from_\w+)?),"
    r"(?:[\w:]+,)?(de)?convolution,(.*)"
)
_DESCRIPTOR = re.compile(
    r"(?:^|,)((?:_?(?:mb|g|[io][cdhw]|[kspd][dhw])-?\d{1,12}){4,})(?:,|(?<=pw\d)$)"
)
_TENSOR = re.compile(r"\b(?:diff_)?(src|wei|bia|dst)[_:]([a-z]+\d*\w*):(\w*):\w*:(\w*)")
CHANNELS_LAST = ("acb", "acdb", "acdeb")


def read(match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
    transposed, rest = bool(match[1]), match[2].strip()
    descriptor = _DESCRIPTOR.search(rest)
    if not descriptor:
        raise Unrepresentable("the line has no whole problem descriptor")
    keys = geometry(
        {k: int(v) for k, v in re.findall(r"([a-z]+)(-?\d+)", descriptor[1])}, transposed
    )
    tensors = {name: facts for name, *facts in _TENSOR.findall(rest)}
    types = {tensors[name][0] for name in ("src", "wei", "dst") if name in tensors}
    if len(types) != 1 or not types <= SPELLINGS.keys():
        listed = ", ".join(sorted(types)) or "not given"
        raise Unrepresentable(f"its data types ({listed}) are not one floating-point type")
    keys["dtype"] = SPELLINGS[types.pop()]
    keys["bias"] = tensors.get("bia", ("undef",))[0] != "undef"
    # The property "a" says that oneDNN chose the format, so it tells nothing of the framework's.
    _, properties, tag = tensors.get("src", ("", "", ""))
    if tag in CHANNELS_LAST and "a" not in properties:
        keys["layout"] = "channels_last"
    fused = "post-ops" in rest or "post_ops" in rest
    return [(keys, "without its fused post-ops" if fused else "")]


def geometry(sizes: dict[str, int], transposed: bool) -> dict[str, Any]:
    """Dilation 0 is dense, and the padding at the end follows from the output's size."""
    axes = "dhw" if "id" in sizes else "hw" if "ih" in sizes else "w"
    keys: dict[str, Any] = {
        key: [] for key in ("input", "kernel", "stride", "dilation", "padding", "output_padding")
    }
    if not {"ic", "oc"} <= sizes.keys():
        raise Unrepresentable("its descriptor has no channel counts")
    written = None
    for axis in axes:
        # An axis that is left out copies the one before it.
        written = axis if f"i{axis}" in sizes else written
        size, out, kernel = (sizes.get(f"{letter}{written}") for letter in "iok")
        stride, before = sizes.get(f"s{written}", 1), sizes.get(f"p{written}", 0)
        if not (size and out and kernel and stride > 0):
            raise Unrepresentable(f"its descriptor does not give the sizes of axis {axis}")
        dilation = sizes.get(f"d{written}", 0) + 1
        narrow, wide = (size, out) if transposed else (out, size)
        least = (narrow - 1) * stride + span(kernel, dilation) - wide - before
        # Any of `stride` amounts gives this output; frameworks mostly pad both ends alike.
        after = (
            before if least <= before < least + stride else max(least, min(0, least + stride - 1))
        )
        values = size, kernel, stride, dilation, [before, after], (after - least) * transposed
        for key, value in zip(keys, values, strict=True):
            keys[key].append(value)
    return keys | {
        "op": "conv_transpose" if transposed else "conv",
        "batch": sizes.get("mb", 2),
        "groups": sizes.get("g", 1),
        "in_channels": sizes["ic"],
        "out_channels": sizes["oc"],
    }
