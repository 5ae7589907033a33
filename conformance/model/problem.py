"""A convolution as the structs of conv_conformance.h."""

from __future__ import annotations

from typing import Any

from conformance.model.activations import ACTIVATIONS
from conformance.model.conv import Conv
from conformance.model.dtypes import DTYPES

VERSION = 1


def problem_fields(conv: Conv) -> dict[str, Any]:
    """In the order of the struct."""
    ones, zeros = (1,) * (3 - conv.rank), (0,) * (3 - conv.rank)
    ends = zip(conv.padding, conv.output_padding)
    return {
        "version": VERSION,
        "dtype": DTYPES[conv.dtype].c_code,
        "rank": conv.rank,
        "transposed": int(conv.transposed),
        **{key: getattr(conv, key) for key in ("batch", "in_channels", "out_channels", "groups")},
        **{k: getattr(conv, k) + ones for k in ("input", "kernel", "output", "stride", "dilation")},
        "pad_before": tuple(before for before, _ in conv.padding) + zeros,
        "pad_after": tuple(after - extra for (_, after), extra in ends) + zeros,
    }


def activation_fields(conv: Conv) -> dict[str, Any]:
    """The `conv_activation` of a convolution that has one."""
    kind = list(ACTIVATIONS).index(str(conv.activation)) + 1
    return {"kind": kind, "parameters": (*conv.activation_parameters, 0.0, 0.0)[:2]}
