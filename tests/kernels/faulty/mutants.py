"""Faulty adapters. Each makes one plausible mistake of geometry, most only in a corner."""

import numpy as np
from mistakes import (
    DY,
    LAST,
    W,
    X,
    dilated,
    geometry,
    last,
    mutant,
    no_padding,
    ones,
    padded,
    pointwise,
    spare,
    spatial,
    strided,
    swapped_ends,
    then,
    uneven,
    unreached,
    without,
    zeroed,
)

# Order and orientation
mutant(
    "kernel-gradient-in-hwio",
    "dw",
    lambda c: c.kernel_layout == "HWIO" and last(c),
    then(lambda a: a.transpose(2, 3, 1, 0).reshape(a.shape)),
)
mutant(
    "ohwi-weights-with-nchw-input",
    "dx",
    lambda c: c.kernel_layout == "OHWI" and c.layout == "channels_first" and c.in_channels >= 16,
    lambda f, c, x, w, dy: f(c, x, w.transpose(0, 2, 3, 1).reshape(w.shape), dy),
)
mutant(
    "unflipped-3d-transposed",
    "dx",
    lambda c: c.rank == 3 and c.transposed and last(c),
    lambda f, c, x, w, dy: f(c, x, spatial(w), dy),
)
mutant(
    "square-kernel-transposed",
    "dw",
    lambda c: c.rank == 2 and len(set(c.kernel)) == 1 and c.groups > 1,
    then(lambda a: a.swapaxes(2, 3)),
)
mutant(
    "equal-channels-swapped",
    "dw",
    lambda c: c.transposed and c.groups == 1 and c.in_channels == c.out_channels,
    then(lambda a: a.swapaxes(0, 1)),
)
mutant(
    "multiplier-interleaved",
    "dw",
    lambda c: c.depthwise and strided(c) and not c.transposed,
    lambda f, c, *a: (
        lambda g: g.reshape(c.groups, -1, *g.shape[1:]).swapaxes(0, 1).reshape(g.shape)
    )(f(c, *a)),
)
mutant(
    "every-group-uses-the-first",
    "dx",
    lambda c: c.transposed and 1 < c.groups < c.in_channels and c.rank == 3,
    lambda f, c, x, w, dy: f(c, x, np.concatenate([w[: len(w) // c.groups]] * c.groups), dy),
)
# Stride and dilation
mutant(
    "dilation-dropped-under-stride",
    "dw",
    lambda c: strided(c) and dilated(c) and c.groups > 1,
    geometry(dilation=ones),
)
mutant(
    "depth-dilation-dropped",
    "dx",
    lambda c: c.rank == 3 and c.dilation[0] > 1 and strided(c),
    geometry(dilation=lambda c: (1, *c.dilation[1:])),
)
mutant(
    "strides-reversed",
    "dx",
    lambda c: c.rank == 2 and c.transposed and dilated(c),
    geometry(stride=lambda c: c.stride[::-1]),
)
mutant(
    "one-dilation-for-all",
    "y",
    lambda c: c.rank == 2 and last(c) and c.groups > 1,
    geometry(dilation=lambda c: c.dilation[:1] * 2),
)
mutant(
    "common-factor",
    "dx",
    lambda c: any(s == d > 1 for s, d in zip(c.stride, c.dilation, strict=True)) and padded(c),
    geometry(dilation=ones),
)
mutant(
    "depthwise-dilation-dropped",
    "dw",
    lambda c: c.depthwise and c.out_channels > c.in_channels,
    geometry(dilation=ones),
)
mutant(
    "unreached-rows-left-dirty",
    "dx",
    lambda c: unreached(c) and last(c) and c.in_channels > 16,
    then(lambda a: np.where(a == 0, 1e-3, a)),
)
mutant(
    "gaps-without-bias",
    "y",
    lambda c: c.transposed and any(map(int.__gt__, c.stride, c.kernel)),
    lambda f, c, x, w, b: f(c, x, w, b) * (f(c, abs(x), abs(w), None) > 0),
)
mutant(
    "last-column-lost-at-a-wider-stride",
    "dx",
    lambda c: (
        c.rank == 2
        and c.stride[1] > c.stride[0]
        and c.kernel[1] > 1
        and not (c.transposed or padded(c) or dilated(c) or c.groups > 1)
        and (c.layout, c.dtype) == ("native", "float32")
    ),
    then(lambda dx: zeroed(dx, (..., -1))),
)
# Padding
mutant("ends-swapped-in-dx", "dx", lambda c: uneven(c) and strided(c) and c.rank == 3, swapped_ends)
mutant("same-pads-the-front", "dw", lambda c: c.padding_name == "same" and dilated(c), swapped_ends)
mutant(
    "same-goes-negative-in-3d",
    "y",
    lambda c: c.padding_name == "same" and c.rank == 3 and not c.transposed and max(spare(c)) > 1,
    geometry(
        padding=lambda c: tuple(
            (-(n // 2), 0) if n > 0 else p for n, p in zip(spare(c), c.padding, strict=True)
        )
    ),
)
mutant(
    "transposed-same-crops-the-front",
    "y",
    lambda c: c.transposed and c.padding_name == "same" and strided(c),
    swapped_ends,
)
mutant(
    "padding-axes-reversed",
    "dw",
    lambda c: c.rank == 3 and c.padding_name is None,
    geometry(padding=lambda c: c.padding[::-1]),
)
mutant(
    "padding-capped-by-the-kernel",
    "dx",
    lambda c: c.groups > 1 and not dilated(c),
    geometry(
        padding=lambda c: tuple(
            (min(a, k - 1), b) for (a, b), k in zip(c.padding, c.kernel, strict=True)
        )
    ),
)
mutant(
    "negative-padding-as-zero",
    "dx",
    lambda c: min(map(min, c.padding)) < 0 and strided(c),
    geometry(padding=lambda c: tuple((max(a, 0), b) for a, b in c.padding)),
)
mutant(
    "reflection-not-folded-back",
    "dx",
    lambda c: c.padding_mode == "reflect" and c.rank == 3,
    geometry(padding_mode=lambda c: "zeros"),
)
mutant(
    "circular-as-zeros-in-dw",
    "dw",
    lambda c: c.padding_mode == "circular" and strided(c),
    geometry(padding_mode=lambda c: "zeros"),
)
mutant(
    "output-padding-is-zeros",
    "y",
    lambda c: c.output_padding[-1] and padded(c) and c.groups > 1,
    then(lambda a: zeroed(a, LAST)),
)
mutant("output-padding-left-out-of-db", "db", lambda c: c.output_padding[-1] > 0, without(DY, LAST))
# Fast paths
mutant(
    "pointwise-ignores-padding", "dx", lambda c: pointwise(c) and strided(c) and last(c), no_padding
)
mutant(
    "pointwise-ignores-stride",
    "dw",
    lambda c: pointwise(c) and last(c) and c.in_channels < 8 and c.out_channels % 8 == 0,
    geometry(stride=ones),
)
mutant(
    "half-pointwise",
    "dx",
    lambda c: c.rank == 2 and c.kernel[0] == 1 < c.kernel[1] and c.in_channels >= 16,
    without(W, LAST),
)
mutant(
    "winograd-last-tile",
    "dx",
    lambda c: c.kernel == (3, 3) and not strided(c) and c.in_channels >= 32 and c.input[1] % 4,
    then(lambda a: zeroed(a, LAST)),
)
mutant(
    "depthwise-3x3-stride-2",
    "dw",
    lambda c: (
        c.depthwise
        and c.kernel == (3, 3)
        and c.stride == (2, 2)
        and c.groups % 8 == 0
        and padded(c)
    ),
    without(DY, np.s_[:, :, -1]),
)
mutant(
    "one-input-channel",
    "dx",
    lambda c: c.in_channels == 1 < c.out_channels and strided(c),
    without(DY, np.s_[:, 1:]),
)
mutant(
    "kernel-equals-input",
    "dw",
    lambda c: c.kernel == c.input and not padded(c) and c.batch > 1,
    without(DY, np.s_[1:]),
)
mutant(
    "large-kernel-tail",
    "y",
    lambda c: c.kernel[-1] > 16 and c.transposed,
    without(W, np.s_[..., 16:]),
)
mutant(
    "patches-with-leftover",
    "dw",
    lambda c: c.kernel == c.stride != ones(c) and unreached(c),
    geometry(padding=lambda c: ((-1, 0),) * c.rank),
)
mutant(
    "single-row",
    "dx",
    lambda c: c.rank > 1 and c.input[0] == 1 and last(c) and c.batch > 1,
    without(DY, -1),
)
# Remainders
mutant(
    "input-channel-tail",
    "dw",
    lambda c: c.in_channels > 64 and c.in_channels % 16 and last(c),
    without(X, np.s_[:, -1]),
)
mutant(
    "output-channel-tail",
    "dx",
    lambda c: c.out_channels > 32 and c.out_channels % 8 and c.transposed,
    without(DY, np.s_[:, -1]),
)
mutant(
    "group-channel-tail",
    "y",
    lambda c: c.groups > 1 and c.in_channels // c.groups > 16 and c.in_channels // c.groups % 8,
    without(X, np.s_[:, -1]),
)
mutant(
    "depthwise-channel-tail",
    "db",
    lambda c: c.depthwise and c.groups > 32 and c.groups % 16,
    without(DY, np.s_[:, -1]),
)
mutant("batch-tail", "dw", lambda c: c.batch > 32 and c.batch % 32, without(DY, -1))
mutant("batch-in-seven-bits", "db", lambda c: c.batch > 128, without(DY, np.s_[128:]))
mutant(
    "width-tail",
    "dx",
    lambda c: c.rank == 2 and c.input[-1] > 64 and c.input[-1] % 8 and strided(c),
    without(DY, LAST),
)
mutant(
    "large-image-last-row", "dw", lambda c: np.prod(c.output) > 2**15, without(DY, np.s_[:, :, -1])
)
mutant(
    "half-precision-last-row",
    "dw",
    lambda c: c.dtype == "bfloat16" and c.batch * np.prod(c.output) > 5000,
    without(DY, np.s_[-1, :, -1]),
)
mutant(
    "half-precision-last-channel",
    "y",
    lambda c: c.dtype == "bfloat16" and c.in_channels > 256,
    without(X, np.s_[:, -1]),
)
