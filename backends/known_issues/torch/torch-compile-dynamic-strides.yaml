title: with dynamic shapes, Inductor fails to order the strides of a convolution's operand
description: >
  It asks whether one symbolic stride divides another. Where a size is a sum, such as s - 3, the
  remainder holds a negative power, which its range analysis cannot take: "Invalid ranges [0:-1]",
  or with a stride "Exponent must be non-negative". It shows for a cotangent in channels last, which
  Inductor may choose by itself, and for an input padded in another mode than zeros.
witness:
  backend: torch-compile-dynamic
  case: {batch: 2, in_channels: 2, out_channels: 3, input: [7, 8], kernel: [2, 4], stride: 3,
         padding: full, layout: channels_last}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile-dynamic
    when: {rank: [2, 3]}
    verdicts: [error]
    message: "ValueRangeError: Invalid ranges"
  - backend: torch-compile-dynamic
    when: {rank: 2, stride: {any: {min: 2}}}
    checks: [grad_input, grad_kernel, grad_bias]
    verdicts: [error]
    message: Exponent must be non-negative
