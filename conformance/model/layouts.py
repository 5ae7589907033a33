"""Axis orders, written as letters, and moves between them and the canonical order."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from conformance.model.adapter import Array
from conformance.model.conv import Conv
from conformance.model.roles import base, is_stack


def spatial_letters(rank: int) -> str:
    return "DHW"[3 - rank :]


def canonical_letters(rank: int, transposed: bool) -> tuple[str, str]:
    spatial = spatial_letters(rank)
    return "NC" + spatial, ("IO" if transposed else "OI") + spatial


def permutation(source: str, target: str) -> list[int]:
    """The argument of `transpose` that turns axes in the source order into the target order."""
    return [source.index(letter) for letter in target]


def reorder(sizes: Sequence[Any], source: str, target: str) -> tuple[Any, ...]:
    return tuple(sizes[axis] for axis in permutation(source, target))


class Layouts(NamedTuple):
    """The orders in which one convolution's data and kernel lie."""

    conv: Conv
    data: str
    kernel: str

    @classmethod
    def of(cls, conv: Conv, native: str = "channels_first", kernel: str | None = None) -> Layouts:
        """Follow the case, with `native` for its native layout. In `kernel`, * is spatial."""
        spatial = spatial_letters(conv.rank)
        last = (native if conv.layout == "native" else conv.layout) == "channels_last"
        kernel = kernel or conv.kernel_layout
        if kernel == "native":
            kernel = canonical_letters(conv.rank, conv.transposed)[1]
        return cls(conv, f"N{spatial}C" if last else f"NC{spatial}", kernel.replace("*", spatial))

    @classmethod
    def canonical_for(cls, conv: Conv) -> Layouts:
        return cls(conv, *canonical_letters(conv.rank, conv.transposed))

    @property
    def channels_last(self) -> bool:
        return self.data.endswith("C")

    def letters(self, role: str) -> str:
        """The axes of an array of this role. A stack has the further axis S."""
        return _letters(role, self.data, self.kernel)

    def canonical(self, role: str) -> str:
        data, kernel = canonical_letters(self.conv.rank, self.conv.transposed)
        if "M" in self.kernel:
            kernel = "IM" + kernel[2:]
        return _letters(role, data, kernel)

    def shape(self, role: str, shape: Sequence[int]) -> tuple[int, ...]:
        """A canonical shape as it is written in these layouts."""
        return reorder(self._split(role, shape), self.canonical(role), self.letters(role))

    def position(self, role: str, index: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
        """A canonical index into an array of this canonical shape, as it is written here."""
        if "M" in self.letters(role):
            index = (*divmod(index[0], shape[0] // self.conv.in_channels), *index[2:])
        return reorder(index, self.canonical(role), self.letters(role))

    def arrange(self, role: str, array: Array) -> Array:
        """From canonical order into these layouts."""
        array = array.reshape(self._split(role, array.shape))
        return array.transpose(permutation(self.canonical(role), self.letters(role)))

    def restore(self, role: str, array: Array) -> Array:
        """From these layouts into canonical order. An array of the wrong rank stays as it is."""
        letters = self.letters(role)
        if array.ndim != len(letters):
            return array
        array = array.transpose(permutation(letters, self.canonical(role)))
        if "M" in letters:
            first = self.canonical(role).index("I")
            channels, multiplier, *spatial = array.shape[first:]
            array = array.reshape(*array.shape[:first], channels * multiplier, 1, *spatial)
        return array

    def _split(self, role: str, shape: Sequence[int]) -> tuple[int, ...]:
        """A depthwise kernel's output channels, as input channels times a multiplier."""
        if "M" not in self.letters(role):
            return tuple(shape)
        first, channels = self.canonical(role).index("I"), self.conv.in_channels
        return (*shape[:first], channels, shape[first] // channels, *shape[first + 2 :])

    def __str__(self) -> str:
        return f"{self.data}/{self.kernel}"


def _letters(role: str, data: str, kernel: str) -> str:
    letters = {"kernel": kernel, "bias": "O", "norm": "PO"}.get(base(role), data)
    return "S" + letters if is_stack(role) else letters
