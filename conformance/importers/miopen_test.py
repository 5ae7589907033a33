"""Reads the command lines of MIOpen's test_conv2d and its kin, as test/conv_common.hpp does."""

import re
from typing import Any

from conformance.importers.found import Unrepresentable

LINE = re.compile(r"test_\w*conv[23]d\w*>?(?=.*\s--(?:input|weights))([^|#]*)")
_DTYPES = {"float": "float32", "half": "float16", "bfloat16": "bfloat16", "double": "float64"}


def read(match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
    parts = (part.replace(",", " ").split() for part in f" {match[1]}".split(" --")[1:])
    flags = {words[0]: words[1:] for words in parts if words}

    def word(name: str, default: str) -> str:
        return next(iter(flags.get(name, [])), default)

    def numbers(name: str, count: int = 0) -> list[int]:
        found = [int(text) for text in flags.get(name, []) if re.fullmatch(r"\d{1,12}", text)]
        if not found or len(found) != (count or len(found)):
            raise Unrepresentable(f"--{name} needs {count or 'its'} numbers")
        return found

    x = numbers("input")
    rank, transposed = len(x) - 2, word("cmode", "conv").lower().startswith("trans")
    w, steps = numbers("weights", len(x)), numbers("pads_strides_dilations", 3 * rank)
    layouts = {
        word(f"{part}_layout", "NCHW" if rank == 2 else "NCDHW") for part in ("in", "fil", "out")
    }
    if "int8" in flags or len(layouts) > 1 or word("tensor_vect", "0") != "0":
        raise Unrepresentable("it has integers, vectorised tensors or several layouts")
    mode = word("pmode", "default").lower()
    if mode != "default" and (mode != "valid" or transposed):
        raise Unrepresentable(f"pmode {mode} has a rule of MIOpen's own")
    groups = max(numbers("group-count", 1)[0], 1) if "group-count" in flags else 1
    if x[1] != (w[0] if transposed else w[1] * groups):
        raise Unrepresentable("its weights do not fit its input's channels")
    has_extra = transposed and "trans_output_pads" in flags
    # The sizes are in the order NCHW, whatever the layout.
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": x[0],
        "in_channels": x[1],
        "out_channels": w[1] * groups if transposed else w[0],
        "groups": groups,
        "input": x[2:],
        "kernel": w[2:],
        "padding": "valid" if mode == "valid" else steps[:rank],
        "stride": steps[rank : 2 * rank],
        "dilation": steps[2 * rank :],
        "output_padding": numbers("trans_output_pads", rank) if has_extra else 0,
        "dtype": next((name for flag, name in _DTYPES.items() if flag in flags), "float32"),
        "layout": "channels_last" if layouts.pop().endswith("C") else "native",
    }
    return [(keys, "")]
