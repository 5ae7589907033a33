"""The arithmetic of one spatial axis: named padding and output sizes."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from conformance.model.conv import Conv

# The paddings that keep the size, apart from the stride.
SIZE_KEEPING = ("same", "same_lower", "causal", "causal_frames")


def span(kernel: int, dilation: int) -> int:
    """How many input positions a dilated kernel reaches across."""
    return dilation * (kernel - 1) + 1


def spans(conv: Conv) -> tuple[int, ...]:
    return tuple(map(span, conv.kernel, conv.dilation))


def named_padding(
    name: str, transposed: bool, size: int, reach: int, stride: int
) -> tuple[int, int]:
    if name == "valid":
        return 0, 0
    if name == "full":
        return reach - 1, reach - 1
    if name.startswith("causal") and transposed:
        # A transposed convolution crops, so it is causal when it crops at the end.
        return 0, reach - stride
    if name == "causal":
        return reach - 1, 0
    if name == "causal_frames":
        # Each window ends with a whole frame of `stride` samples, and the last frame is filled up.
        return reach - stride, -(-size // stride) * stride - size
    if transposed:
        total = reach - stride
    else:
        total = max((-(-size // stride) - 1) * stride + reach - size, 0)
    before = (max(total, 0) + (name == "same_lower")) // 2
    return before, total - before


def amounts_of(conv: Conv, name: str) -> tuple[tuple[int, int], ...]:
    """What a named padding comes to on this convolution's axes."""
    # Only some depend on the input, which a case that is being generated may not have yet.
    sizes = conv.padded_input if name.startswith(("same", "causal_frames")) else conv.kernel
    return tuple(
        named_padding(name, conv.transposed, size, reach, max(stride, 1))
        for size, reach, stride in zip(sizes, spans(conv), conv.stride)
    )


def output_size(
    transposed: bool, size: int, reach: int, stride: int, padding: tuple[int, int], extra: int
) -> int:
    """The size by the formula, which is 0 or less where there is no output."""
    if transposed:
        return (size - 1) * stride + reach - sum(padding) + extra
    return (size + sum(padding) - reach) // stride + 1


def formula_output(conv: Conv) -> tuple[int, ...]:
    """Like `conv.output`, but not cut off at 0."""
    axes = zip(conv.padded_input, spans(conv), conv.stride, conv.padding, conv.output_padding)
    return tuple(output_size(conv.transposed, n, k, max(s, 1), p, e) for n, k, s, p, e in axes)


def same_windows(conv: Conv, padding: Sequence[tuple[int, int]]) -> bool:
    """Whether this padding, with no output padding, computes what `conv` does.

    The amount at the start places every window, and the one at the end only says how many there
    are. So with a stride, several amounts at the end give the same convolution.
    """
    if tuple(padding) == conv.padding and not any(conv.output_padding):
        return True
    other = replace(conv, padding=tuple(padding), output_padding=(0,) * conv.rank)
    starts = all(one[0] == two[0] for one, two in zip(padding, conv.padding))
    plain = conv.padding_mode == "zeros" and min(conv.output) > 0 and min(conv.stride) > 0
    return plain and starts and formula_output(other) == conv.output


def without_negative_ends(conv: Conv) -> Conv:
    """The same convolution with no negative amount at the end of an axis, where there is one."""
    ends = tuple((before, max(after, 0)) for before, after in conv.padding)
    if not conv.transposed:
        return replace(conv, padding=ends) if same_windows(conv, ends) else conv
    axes = zip(conv.output_padding, conv.padding)
    extra = tuple(more - min(after, 0) for more, (_, after) in axes)
    if all(more < stride for more, stride in zip(extra, conv.stride)):
        return replace(conv, padding=ends, output_padding=extra)
    return conv
