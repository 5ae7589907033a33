"""One convolution: its geometry, layouts and dtype, and the gradients that are wanted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Mapping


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
        """The canonical shape of the input, the kernel, the bias, or else the output."""
        whole, split = self.out_channels, self.in_channels
        whole, split = (split, whole) if self.transposed else (whole, split)
        if role == "kernel":
            return (whole, max(split // max(self.groups, 1), 1), *self.kernel)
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
        return math.prod(self.input if self.transposed else self.output)

    @property
    def multiplications(self) -> int:
        channels = self.in_channels * self.out_channels // max(self.groups, 1)
        return self.batch * self.positions * channels * math.prod(self.kernel)
