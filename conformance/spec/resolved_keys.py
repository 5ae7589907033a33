"""A computation as the keys of a case file, which is how results and shrunk cases hold it."""

from collections.abc import Mapping
from typing import Any

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.model.computation import Computation
from conformance.model.layouts import Layouts
from conformance.model.roles import OPERANDS
from conformance.oracle.definition import Array

# Data from an .npz is written out in a result up to this many values, and named beyond.
_INLINE = 20_000


def plain_keys(case: Computation) -> dict[str, Any]:
    """Literal values stand as the word `literal`."""
    conv = case.conv
    keys: dict[str, Any] = {
        "op": "conv_transpose" if conv.transposed else "conv",
        "batch": conv.batch,
        "in_channels": conv.in_channels,
        "out_channels": conv.out_channels,
        "groups": conv.groups,
        "input": list(conv.input),
        "kernel": list(conv.kernel),
        "stride": list(conv.stride),
        "dilation": list(conv.dilation),
        "padding": conv.padding_name or [list(amounts) for amounts in conv.padding],
        "output_padding": list(conv.output_padding),
        "padding_mode": conv.padding_mode,
        "bias": case.bias,
        "layout": conv.layout,
        "kernel_layout": conv.kernel_layout,
        "memory": dict(conv.memory),
        "dtype": conv.dtype,
        "wrt": list(conv.wrt),
        "data": list(case.data),
        "cotangent": case.cotangent,
        "seed": case.seed,
    }
    if conv.autocast:
        keys["autocast"] = conv.autocast
    if case.magnitude is not None:
        keys["magnitude"] = dict(case.magnitude)
    if case.expect:
        keys["expect"] = case.expect
    if case.expect == "rejected":
        keys["kernel_shape"] = list(Layouts.of(conv).shape("kernel", case.kernel_shape))
        if case.bias:
            keys["bias_shape"] = [case.bias_size]
    return keys


def with_literals(
    keys: Mapping[str, Any], literals: Mapping[str, Array], npz: str | None
) -> dict[str, Any]:
    keys = dict(keys)
    given = [role for role in OPERANDS if role in literals]
    if npz and sum(literals[role].size for role in given) > _INLINE:
        keys["data"] = npz
    elif given:
        keys["data"] = {role: plain_numbers(literals[role]) for role in given}
    if "cotangent" in literals:
        keys["cotangent"] = plain_numbers(literals["cotangent"])
    if reported := [check for check in DEFAULT_CHECKS if check in literals]:
        keys["expect"] = {check: plain_numbers(literals[check]) for check in reported}
    return keys


def plain_numbers(array: Array) -> list[float]:
    return [int(v) if v.is_integer() and abs(v) < 2**53 else v for v in array.ravel().tolist()]
