"""One convolution: its geometry, layouts and dtype, and the gradients that are wanted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Mapping

# What may be computed in one call with the convolution. A subject says which of them it offers.
NEIGHBOURS = (
    "activation",
    "residual",
    "batch_norm",
    "separate_padding",
    "state",
    "final_state",
    "sequences",
)
# It is large, so that a kernel which forgets it is caught, and leaves variances that 16 bits hold.
NORM_EPSILON = 0.25


@dataclass(frozen=True)
class Conv:
    """One fully resolved convolution. Per-axis values are tuples."""

    transposed: bool
    batch: int
    in_channels: int
    out_channels: int
    groups: int
    input: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    output_padding: tuple[int, ...]
    output: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    padding_name: str | None
    padding_mode: str
    layout: str
    kernel_layout: str
    memory: Mapping[str, str] = field(hash=False)
    dtype: str
    wrt: tuple[str, ...]
    # The dtype of the framework's mixed precision, under which float32 operands are convolved.
    autocast: str | None = None
    # The neighbours, in y = activation(norm(conv(pad(x), w) + b) + residual). `input` is the size
    # of x, in front of the separate padding.
    activation: str | None = None
    activation_parameters: tuple[float, ...] = ()
    residual: str | None = None
    batch_norm: bool = False
    separate_padding: tuple[tuple[int, int], ...] | None = None
    # In a causal convolution: whether earlier samples stand for the zeros, whether the last ones
    # are a second result, and the lengths of the sequences that share the axis.
    state: bool = False
    final_state: bool = False
    sequences: tuple[int, ...] | None = None
    # For each axis of a mesh of devices: the axis that is split along it, and into how many parts.
    split: tuple[str, ...] | None = None
    devices: tuple[int, ...] | None = None

    @property
    def neighbours(self) -> tuple[str, ...]:
        """The names of those that it has."""
        return tuple(name for name in NEIGHBOURS if getattr(self, name))

    @property
    def bare(self) -> Conv:
        """The convolution alone, behind its separate padding."""
        if not self.neighbours:
            return self
        absent: dict[str, Any] = {name: getattr(Conv, name) for name in NEIGHBOURS}
        wrt = tuple(role for role in self.wrt if role in ("input", "kernel", "bias"))
        return replace(self, **absent, activation_parameters=(), input=self.padded_input, wrt=wrt)

    @property
    def padded_input(self) -> tuple[int, ...]:
        if not self.separate_padding:
            return self.input
        return tuple(n + sum(amounts) for n, amounts in zip(self.input, self.separate_padding))

    @property
    def operands(self) -> tuple[str, ...]:
        """The roles of the arrays from which its results are computed."""
        further = {"residual": self.residual, "norm": self.batch_norm, "state": self.state}
        return ("input", "kernel", "bias", *(role for role, has in further.items() if has))

    @property
    def history(self) -> int:
        """How many earlier samples a causal convolution reads."""
        return self.dilation[0] * (self.kernel[0] - 1)

    @property
    def arithmetic(self) -> str:
        """The dtype to which operands and results are rounded."""
        return self.autocast or self.dtype

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.input)

    @property
    def depthwise(self) -> bool:
        """Whether there are several input channels and each is a group of its own."""
        return self.groups == self.in_channels > 1

    def shape(self, role: str) -> tuple[int, ...]:
        """The canonical shape of the input, the kernel, a state and so on, or else the output."""
        whole, split = self.out_channels, self.in_channels
        whole, split = (split, whole) if self.transposed else (whole, split)
        if role == "kernel":
            return (whole, max(split // max(self.groups, 1), 1), *self.kernel)
        if role == "norm":
            return (4, self.out_channels)
        if role in ("state", "final_state", "final_cotangent"):
            return (self.batch * len(self.sequences or [0]), self.in_channels, self.history)
        if role == "input":
            return (self.batch, self.in_channels, *self.input)
        return (
            (self.out_channels,)
            if role == "bias"
            else (self.batch, self.out_channels, *self.output)
        )

    @property
    def positions(self) -> int:
        """How many windows one sample has."""
        return math.prod(self.padded_input if self.transposed else self.output)

    @property
    def multiplications(self) -> int:
        channels = self.in_channels * self.out_channels // max(self.groups, 1)
        return self.batch * self.positions * channels * math.prod(self.kernel)
