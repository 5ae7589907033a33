"""Reads MIOpenDriver command lines, as MIOPEN_ENABLE_LOGGING_CMD prints them."""

import re
from typing import Any

from conformance.importers.found import Unrepresentable
from conformance.model.dtypes import DEFAULT_DTYPE, SPELLINGS

LINE = re.compile(r"""MIOpenDriver(?:\.exe)?["']?\s+(conv\w*)(.*)""")
# What the library's log puts before the command.
_LOGGED = re.compile(r"MIOpen\(\w+\)|Command \[")
_DTYPES = {"conv": DEFAULT_DTYPE} | {f"conv{word}": name for word, name in SPELLINGS.items()}
# Each long flag's short form, and the driver's default.
_FLAGS: dict[str, tuple[str, int | str]] = {
    "batchsize": ("n", 100),
    "in_channels": ("c", 3),
    "out_channels": ("k", 32),
    "group_count": ("g", 1),
    "spatial_dim": ("_", 2),
    "in_d": ("!", 32),
    "in_h": ("H", 32),
    "in_w": ("W", 32),
    "fil_d": ("@", 3),
    "fil_h": ("y", 3),
    "fil_w": ("x", 3),
    "conv_stride_d": ("#", 1),
    "conv_stride_h": ("u", 1),
    "conv_stride_w": ("v", 1),
    "pad_d": ("$", 0),
    "pad_h": ("p", 0),
    "pad_w": ("q", 0),
    "dilation_d": ("^", 1),
    "dilation_h": ("l", 1),
    "dilation_w": ("j", 1),
    "trans_output_pad_d": ("%", 0),
    "trans_output_pad_h": ("Y", 0),
    "trans_output_pad_w": ("X", 0),
    "bias": ("b", 0),
    "pad_val": ("r", 0),
    "tensor_vect": ("Z", 0),
    "mode": ("m", "conv"),
    "pad_mode": ("z", "default"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
}
# These say how to run and time the problem, not what it is.
_IGNORED = {"F", "forw", "t", "time", "V", "verify", "i", "iter", "s", "search", "w", "wall"}
_IGNORED |= {"S", "solution", "P", "printconv", "o", "dump_output", "C", "verification_cache"}
_LONG = {short: name for name, (short, _) in _FLAGS.items()}


def read(match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
    if match[1] not in _DTYPES:
        raise Unrepresentable(f"{match[1]} is not a floating-point type that cases have")
    flags = _flags(match[2])
    if flags["pad_val"] or flags["tensor_vect"]:
        raise Unrepresentable("it pads with a value other than 0, or has vectorised tensors")
    if flags["mode"] not in ("conv", "trans") or flags["spatial_dim"] not in (2, 3):
        raise Unrepresentable(
            f"mode {flags['mode']} in {flags['spatial_dim']} dimensions is unknown"
        )
    # Each layout flag has its own default, whatever the others say.
    default = "NCDHW" if flags["spatial_dim"] == 3 else "NCHW"
    if (flags["out_layout"] or default) != (flags["in_layout"] or default):
        raise Unrepresentable("its input and output have different layouts")

    def axes(prefix: str) -> list[int]:
        return [flags[f"{prefix}_{axis}"] for axis in "dhw"[-flags["spatial_dim"] :]]

    transposed = flags["mode"] == "trans"
    named = flags["pad_mode"] != "default" and not transposed
    if named and flags["pad_mode"] != "valid":
        raise Unrepresentable(f"pad_mode {flags['pad_mode']} has a rule of MIOpen's own")
    outputs, groups = flags["out_channels"], max(flags["group_count"], 1)
    # The driver takes -k as the total, but the log prints a transposed kernel's second size.
    if transposed and (_LOGGED.search(match.string) or outputs % groups):
        outputs *= groups
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": flags["batchsize"],
        "in_channels": flags["in_channels"],
        "out_channels": outputs,
        "groups": flags["group_count"],
        "input": axes("in"),
        "kernel": axes("fil"),
        "stride": axes("conv_stride"),
        "dilation": axes("dilation"),
        "padding": "valid" if named else axes("pad"),
        "output_padding": axes("trans_output_pad") if transposed else 0,
        "bias": bool(flags["bias"]),
        "dtype": _DTYPES[match[1]],
        "layout": flags["in_layout"] or "native",
    }
    if flags["fil_layout"] or keys["layout"] not in ("native", default):
        channels = str.maketrans("NC", "IO" if transposed else "OI")
        keys["kernel_layout"] = (flags["fil_layout"] or default).translate(channels)
    return [(keys, "")]


def _flags(text: str) -> dict[str, Any]:
    flags = {name: default for name, (_, default) in _FLAGS.items()}
    words = [word.strip("'\"`") for word in text.split()]
    if not words or not words[0].startswith("-"):
        raise Unrepresentable("it has no flags")
    for position in range(0, len(words), 2):
        if not words[position].startswith("-"):
            # What follows a command is not ours, unless the command goes on behind it.
            rest = re.split(r"[|<>#]", " ".join(words[position:]))[0]
            if re.search(r"(^| )--?\S+ -?\d", rest):
                raise Unrepresentable(f"{words[position][:40]} stands among its flags")
            break
        flag, value = words[position].lstrip("-"), "".join(words[position + 1 : position + 2])
        name = _LONG.get(flag, flag)
        if name in flags and isinstance(_FLAGS[name][1], str) and value:
            flags[name] = value
        elif name in flags and re.fullmatch(r"-?[0-9]{1,12}", value):
            flags[name] = int(value)
        elif name not in _IGNORED:
            raise Unrepresentable(f"{words[position][:40]} {value[:40]} is not understood")
    return flags
