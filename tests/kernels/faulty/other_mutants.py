"""Faulty adapters whose mistakes are of precision, views, requests and further derivatives."""

import numpy as np
from mistakes import (
    DY,
    W,
    X,
    calls,
    dilated,
    geometry,
    ignoring_strides,
    mutant,
    ones,
    pointwise,
    rounded,
    saturating,
    scribbling,
    spatial,
    strided,
    then,
    truncating,
    without,
)

# Precision
mutant(
    "tf32-with-many-channels",
    "dw",
    lambda c: c.dtype == "float32" and min(c.in_channels, c.out_channels) >= 64,
    rounded(11),
)
mutant(
    "float64-through-float32",
    "dx",
    lambda c: c.dtype == "float64" and c.groups > 1 and c.transposed,
    rounded(24),
)
mutant(
    "bias-in-float32",
    "y",
    lambda c: c.dtype == "float64" and c.rank == 3,
    lambda f, c, x, w, b: f(c, x, w, None if b is None else b.astype("f")),
)
mutant("half-precision-accumulator", "db", lambda c: c.dtype == "float16", saturating)
mutant(
    "bfloat16-long-sum-is-zero",
    "dw",
    lambda c: c.dtype == "bfloat16" and c.batch * np.prod(c.output) > 5000,
    then(np.zeros_like),
)
# Memory
mutant(
    "sliced-input",
    "dw",
    lambda c: c.memory["input"] == "sliced" and pointwise(c),
    ignoring_strides(X),
)
mutant(
    "transposed-kernel",
    "dx",
    lambda c: c.memory["kernel"] == "transposed" and c.transposed,
    ignoring_strides(W),
)
mutant(
    "broadcast-cotangent",
    "db",
    lambda c: c.memory["cotangent"] == "broadcast",
    without(DY, np.s_[1:]),
)
mutant(
    "scribbles-on-its-input",
    "dw",
    lambda c: pointwise(c) and c.transposed and c.rank == 1,
    scribbling,
)
# Requests
mutant(
    "bias-needs-the-kernel-gradient",
    "db",
    lambda c: "kernel" not in c.wrt and c.transposed,
    then(np.zeros_like),
)
mutant(
    "kernel-gradient-alone", "dw", lambda c: c.wrt == ("kernel",) and c.groups > 1, then(spatial)
)
mutant(
    "empty-batch-leaves-garbage",
    "dw",
    lambda c: not c.batch and c.groups > 1,
    then(lambda a: a + 1e-20),
)
mutant(
    "empty-output-is-the-input",
    "y",
    lambda c: 0 in c.output and dilated(c),
    lambda f, c, x, w, b: x,
)
mutant("division-towards-zero", "y", lambda c: 0 in c.output and not c.transposed, truncating)
mutant(
    "bias-length-unchecked",
    "forward",
    lambda c: c.transposed,
    lambda f, c, x, w, b: f(c, x, w, None if b is None else np.resize(b, c.out_channels)),
)
mutant(
    "unordered-reduction",
    "dw",
    lambda c: c.depthwise and c.batch >= 8,
    then(lambda a: a * (1 + next(calls) % 2 * 2.0**-22)),
)
# Other derivatives
mutant(
    "tangent-without-bias",
    "forward_mode",
    lambda c: c.transposed,
    lambda f, c, *a: f(c, *a[:-1], None),
)
mutant(
    "tangent-with-the-primal-bias",
    "forward_mode",
    lambda c: "bias" not in c.wrt,
    lambda f, c, *a: f(c, *a[:-1], a[2]),
)
mutant(
    "second-order-dilation",
    "second_order",
    lambda c: strided(c) and c.groups > 1,
    geometry(dilation=ones),
)
mutant(
    "second-order-without-dy",
    "second_order",
    lambda c: c.rank == 3,
    lambda f, c, *a: (*f(c, *a)[:2], None),
)
mutant(
    "per-sample-gradients-summed",
    "per_sample",
    lambda c: c.groups > 1,
    then(lambda r: (*r[:2], r[2] * 0 + r[2].sum(0), r[3])),
)
