"""What a case computes: a convolution and its data, without its name or its checks."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Mapping

from conformance.model.adapter import Array
from conformance.model.conv import Conv
from conformance.model.roles import OPERANDS, base


@dataclass(frozen=True, eq=False)
class Computation:
    conv: Conv
    # Canonical. They follow from `conv` unless the case expects to be rejected.
    kernel_shape: tuple[int, ...]
    bias_size: int | None
    data: tuple[str, ...]
    cotangent: str
    seed: int
    expect: str | None
    # Flat, in the case's layouts: given operands by role, and reported results by check.
    literals: Mapping[str, Array]
    # The power of two by which each drawn operand is scaled, or None to leave that to chance.
    magnitude: Mapping[str, int] | None

    @property
    def bias(self) -> bool:
        return self.bias_size is not None

    @property
    def empty(self) -> bool:
        """Whether some output size is 0 or less."""
        return 0 in self.conv.output

    @property
    def may_be_refused(self) -> bool:
        """Whether a framework that raises has passed."""
        if self.expect is not None:
            return self.expect != "accepted"
        axes = zip(self.conv.output_padding, self.conv.stride)
        return self.empty or any(extra >= stride for extra, stride in axes)

    @property
    def multiplications(self) -> int:
        return self.conv.multiplications

    @property
    def elements(self) -> int:
        """The size of the largest array."""
        return max(math.prod(self.shape(role)) for role in ("input", "kernel", "output"))

    @property
    def unfolded(self) -> int:
        """The elements of all windows together."""
        conv = self.conv
        channels = conv.out_channels if conv.transposed else conv.in_channels
        return conv.batch * channels * conv.positions * math.prod(conv.kernel)

    @property
    def separable(self) -> bool:
        return "separable" in self.data

    def shape(self, role: str) -> tuple[int, ...]:
        """The canonical shape of one array of a role; of one member, if it is a stack."""
        own = {"kernel": self.kernel_shape, "bias": (self.bias_size or 0,)}
        return own.get(base(role)) or self.conv.shape(base(role))

    @cached_property
    def term_counts(self) -> dict[str, int]:
        """The most terms in one element, for a result shaped like each of the four arrays."""
        conv = self.conv
        taps, groups = math.prod(conv.kernel), max(conv.groups, 1)
        # An element near the edge also collects the terms of the padding that copies it.
        copies = 1
        if conv.padding_mode != "zeros":
            copies = math.prod(1 + sum(amounts) for amounts in conv.padding)
        return {
            "output": conv.in_channels // groups * taps + self.bias,
            "input": conv.out_channels // groups * taps * copies,
            "kernel": conv.batch * conv.positions,
            "bias": conv.batch * math.prod(conv.output) * self.bias,
        }

    def longest_sum(self, roles: tuple[str, ...] = ("output", *OPERANDS)) -> int:
        return max(1, *(self.term_counts[role] for role in roles))

    @cached_property
    def data_seed(self) -> int:
        """Asking for other gradients, checks or repeats leaves it, and so the data, as it is."""
        memory = dict(sorted(self.conv.memory.items()))
        conv = replace(self.conv, wrt=(), final_state=False, memory=memory)
        text = repr((conv, self.kernel_shape, self.bias_size, self.seed))
        # So that a new field changes no case's data.
        for optional in fields(Conv):
            text = text.replace(f", {optional.name}={optional.default!r}", "")
        return int(hashlib.sha256(text.encode()).hexdigest()[:16], 16)
