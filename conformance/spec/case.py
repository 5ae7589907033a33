"""A case: one fully resolved convolution, with its data and its checks."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from conformance.adapter import Conv
from conformance.layouts import Layouts
from conformance.worker.methods import OPERANDS

GRADIENT_CHECKS = ("grad_input", "grad_kernel", "grad_bias")
DEFAULT_CHECKS = ("shape", "output", *GRADIENT_CHECKS)
CHECKS = (*DEFAULT_CHECKS, "forward_mode", "second_order", "repeatable")
# Each compared array, and the role whose shape it has.
ROLES = {
    "output": "output",
    "grad_input": "input",
    "grad_kernel": "kernel",
    "grad_bias": "bias",
    "forward_mode": "output",
    "second_order.input": "input",
    "second_order.kernel": "kernel",
    "second_order.cotangent": "output",
}
# Data from an .npz is written out in a result up to this many values, and named beyond.
_INLINE = 20_000


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a case was written. None of it changes what the case computes."""

    name: str = "case"
    file: str = ""
    line: int = 1
    description: str = ""
    source: str = ""
    tags: tuple[str, ...] = ()
    reported_backend: str | None = None
    reported_versions: tuple[str, ...] = ()
    reported_python: str | None = None


@dataclass(frozen=True, eq=False)
class Case:
    conv: Conv
    # Canonical. They follow from `conv` unless the case expects to be rejected.
    kernel_shape: tuple[int, ...]
    bias_size: int | None
    data: tuple[str, ...]
    cotangent: str
    seed: int
    repeat: int
    checks: tuple[str, ...]
    expect: str | None
    # Flat, in the case's layouts: given operands by role, and reported results by check.
    literals: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    npz: str | None = None
    origin: Origin = Origin()
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.origin.name}[{self.variant}]" if self.variant else self.origin.name

    @property
    def bias(self) -> bool:
        return self.bias_size is not None

    @property
    def needs_tangents(self) -> bool:
        return "forward_mode" in self.checks or "second_order" in self.checks

    @property
    def empty(self) -> bool:
        """Whether some output size is 0 or less."""
        return 0 in self.conv.output

    @property
    def may_be_refused(self) -> bool:
        """Whether a framework that raises has passed."""
        conv = self.conv
        if self.expect is not None:
            return self.expect != "accepted"
        return self.empty or any(map(int.__ge__, conv.output_padding, conv.stride))

    @property
    def multiplications(self) -> int:
        conv = self.conv
        positions = math.prod(conv.input if conv.transposed else conv.output)
        return conv.batch * positions * math.prod(self.kernel_shape)

    def shape(self, role: str) -> tuple[int, ...]:
        conv = self.conv
        if role == "input":
            return (conv.batch, conv.in_channels, *conv.input)
        if role == "kernel":
            return self.kernel_shape
        if role == "bias":
            return (self.bias_size or 0,)
        return (conv.batch, conv.out_channels, *conv.output)

    @cached_property
    def id(self) -> str:
        """A hash of what the case computes. Keys at their default are left out, so that a key
        added in a later release changes no id."""
        digest = hashlib.sha256(json.dumps(brief(self._plain_keys()), sort_keys=True).encode())
        for name in sorted(self.literals):
            digest.update(name.encode() + (self.literals[name] + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def keys(self) -> dict[str, Any]:
        """The case as the keys of a case file, all resolved."""
        keys, literals = self._plain_keys(), self.literals
        given = [role for role in OPERANDS if role in literals]
        if self.npz and sum(literals[role].size for role in given) > _INLINE:
            keys["data"] = self.npz
        elif given:
            keys["data"] = {role: plain_numbers(literals[role]) for role in given}
        if "cotangent" in literals:
            keys["cotangent"] = plain_numbers(literals["cotangent"])
        if reported := [check for check in DEFAULT_CHECKS if check in literals]:
            keys["expect"] = {check: plain_numbers(literals[check]) for check in reported}
        return keys

    def _plain_keys(self) -> dict[str, Any]:
        conv = self.conv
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
            "bias": self.bias,
            "layout": conv.layout,
            "kernel_layout": conv.kernel_layout,
            "memory": dict(conv.memory),
            "dtype": conv.dtype,
            "wrt": list(conv.wrt),
            "data": list(self.data),
            "cotangent": self.cotangent,
            "seed": self.seed,
            "repeat": self.repeat,
            "checks": list(self.checks),
        }
        if self.expect:
            keys["expect"] = self.expect
        if self.expect == "rejected":
            keys["kernel_shape"] = list(Layouts.of(conv).shape("kernel", self.kernel_shape))
            keys |= {"bias_shape": [self.bias_size]} if self.bias else {}
        return keys


def term_counts(case: Case) -> dict[str, int]:
    """The most terms in one element, for a result shaped like each of the four arrays."""
    conv = case.conv
    taps, groups = math.prod(conv.kernel), max(conv.groups, 1)
    # An element near the edge also collects the terms of the padding that copies it.
    copies = 1
    if conv.padding_mode != "zeros":
        copies = math.prod(1 + sum(amounts) for amounts in conv.padding)
    counts = {
        "output": conv.in_channels // groups * taps + case.bias,
        "input": conv.out_channels // groups * taps * copies,
        "kernel": conv.batch * math.prod(conv.input if conv.transposed else conv.output),
        "bias": conv.batch * math.prod(conv.output) * case.bias,
    }
    if case.needs_tangents:
        counts["output"] *= 2
    return counts


def applicable(checks: tuple[str, ...], wrt: tuple[str, ...]) -> tuple[str, ...]:
    """The checks that have something to compare when only these gradients are asked for."""
    possible = {"shape", "output", "repeatable", *(f"grad_{role}" for role in wrt)}
    possible |= {"forward_mode", "second_order"} if wrt else set()
    return tuple(check for check in CHECKS if check in checks and check in possible)


def brief(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Resolved keys without those that stand at their default."""
    rank = len(keys["input"])
    defaults = {
        "op": "conv",
        "batch": 1,
        "in_channels": 1,
        "out_channels": 1,
        "groups": 1,
        "stride": [1] * rank,
        "dilation": [1] * rank,
        "padding": "valid",
        "output_padding": [0] * rank,
        "padding_mode": "zeros",
        "bias": False,
        "layout": "native",
        "kernel_layout": "native",
        "memory": {},
        "dtype": "float32",
        "wrt": list(OPERANDS if keys.get("bias") else OPERANDS[:2]),
        "data": ["integers", "real"],
        "cotangent": "random",
        "seed": 0,
        "repeat": 1,
        "checks": list(applicable(DEFAULT_CHECKS, tuple(keys.get("wrt", OPERANDS)))),
    }
    views = {role: view for role, view in keys.get("memory", {}).items() if view != "contiguous"}
    return {key: v for key, v in {**keys, "memory": views}.items() if v != defaults.get(key)}


def plain_numbers(array: NDArray[Any]) -> list[float]:
    return [int(v) if v.is_integer() and abs(v) < 2**53 else v for v in array.ravel().tolist()]
