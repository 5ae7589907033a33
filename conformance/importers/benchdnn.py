"""Reads benchdnn command lines, as bug reports and benchdnn's own REPRO lines have them."""

import re
from typing import Any

from conformance.importers import onednn
from conformance.importers.found import Unrepresentable
from conformance.model.dtypes import SPELLINGS
from conformance.model.geometry import span

_SIZE = r"(mb|g|[io][cdhw]|[kspd][dhw])(\d{1,12})"
_NAMED = r"(?:benchdnn(?:\.exe)?[\"']?|REPRO:)(?=\s)(?=.*\s--(?:de)?conv\b)"
# Without the program's name, a descriptor with channels and a kernel tells what it is.
_BARE = r"^(?=.*(?:^|[\s'\"`])(?:_*(?:mb|g)\d+)*_*ic\d(?=\w*oc\d)\w*k[dhw]\d)"
LINE = re.compile(rf"(?:{_NAMED}|{_BARE})(?=.*--(de)conv\b|)(.*)")
_DESCRIPTOR = re.compile(rf"((?:_*{_SIZE})+)_*(?:n.*)?")
_CHANNELS_LAST = ("axb", "nwc", "nhwc", "ndhwc", *onednn.CHANNELS_LAST)
_CHANNELS_FIRST = ("abx", "ncw", "nchw", "ncdhw", "abc", "abcd", "abcde")


def read(match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
    """An option holds for the problems that follow it."""
    options: dict[str, str] = {}
    found = []
    for word in (word.strip("'\"`") for word in match[2].split()):
        name, _, value = word.partition("=")
        if name == "--batch":
            raise Unrepresentable("its problems are in a --batch file")
        if name == "--reset":
            options.clear()
        elif name.startswith("--"):
            options[name[2:]] = value
        elif descriptor := _DESCRIPTOR.fullmatch(word):
            sizes = {key: int(number) for key, number in re.findall(_SIZE, descriptor[1])}
            fused = any(option.startswith("attr-post-ops") for option in options)
            note = "without its fused post-ops" if fused else ""
            found.append((_keys(sizes, options, bool(match[1])), note))
    if not found:
        raise Unrepresentable("it has no problem descriptor")
    return found


def _keys(sizes: dict[str, int], options: dict[str, str], transposed: bool) -> dict[str, Any]:
    for name in "dir", "dt", "cfg", "stag", "mb":
        if "," in options.get(name, ""):
            raise Unrepresentable(f"--{name} lists several values; give one")
    if options.get("mb", "0").isdecimal() and int(options.get("mb", "0")):
        sizes["mb"] = int(options["mb"])
    keys = onednn.geometry(_completed(sizes, transposed), transposed)
    written = options.get("dt") or options.get("cfg") or "f32"
    types = set(re.findall(r"b?[a-z]\d+(?:_e\dm\d)?", written))
    if len(types) != 1 or not types <= SPELLINGS.keys():
        raise Unrepresentable(f"its data types ({written[:40]}) are not one floating-point type")
    keys["dtype"] = SPELLINGS[types.pop()]
    with_bias = options.get("dir", "FWD_B").upper() in ("FWD_B", "BWD_WB")
    keys["bias"] = with_bias or options.get("bia-dt", "undef") != "undef"
    if options.get("stag") in _CHANNELS_LAST + _CHANNELS_FIRST:
        keys["layout"] = "channels_last" if options["stag"] in _CHANNELS_LAST else "channels_first"
    return keys


def _completed(sizes: dict[str, int], transposed: bool) -> dict[str, int]:
    """benchdnn derives a missing output size from the padding, and the padding from the size."""
    sizes = dict(sizes)
    for axis in "dhw":
        size, kernel, stride = (sizes.get(letter + axis) for letter in "iks")
        if not (size and kernel) or stride == 0:
            continue
        reach, stride = span(kernel, sizes.get(f"d{axis}", 0) + 1), stride or 1
        if out := sizes.get(f"o{axis}"):
            narrow, wide = (size, out) if transposed else (out, size)
            sizes.setdefault(f"p{axis}", int(((narrow - 1) * stride + reach - wide) / 2))
        elif transposed:
            sizes[f"o{axis}"] = (size - 1) * stride + reach - 2 * sizes.get(f"p{axis}", 0)
        else:
            sizes[f"o{axis}"] = (size + 2 * sizes.get(f"p{axis}", 0) - reach) // stride + 1
    return sizes
