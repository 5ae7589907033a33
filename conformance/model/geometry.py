"""The arithmetic of one spatial axis: named padding and output sizes."""

from __future__ import annotations

from conformance.model.conv import Conv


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
    if name == "causal":
        # A transposed convolution crops, so it is causal when it crops at the end.
        return (0, reach - stride) if transposed else (reach - 1, 0)
    if transposed:
        total = reach - stride
    else:
        total = max((-(-size // stride) - 1) * stride + reach - size, 0)
    before = (max(total, 0) + (name == "same_lower")) // 2
    return before, total - before


def padding_equals(conv: Conv, name: str) -> bool:
    """Whether a named padding comes to the amounts of this convolution."""
    return conv.padding == tuple(
        named_padding(name, conv.transposed, size, reach, max(stride, 1))
        for size, reach, stride in zip(conv.input, spans(conv), conv.stride)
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
    axes = zip(conv.input, spans(conv), conv.stride, conv.padding, conv.output_padding)
    return tuple(output_size(conv.transposed, n, k, max(s, 1), p, e) for n, k, s, p, e in axes)
