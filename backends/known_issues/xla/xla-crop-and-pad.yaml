title: XLA reads out of bounds when an axis is cropped at its start and padded at its end
url: https://github.com/openxla/xla/issues/48713
description: >
  On a CPU, XLA hands each result to Eigen as a convolution of its own. Eigen takes that one for
  unpadded if it is undilated, no axis is padded at its start and no axis grows, and then reads the
  next row, or past the buffer, where there should be zeros. No negative padding is needed: more
  than `span - 1` at the start of an axis and less at its end, as [3, 1] on a kernel of 3, gives the
  input gradient such a convolution, unless the two ends together have less than `2·(span - 1)`.
  float64 and 3-D are right, and what lies out of bounds may happen to be zero.
witness:
  backend: jax
  case: {batch: 2, out_channels: 3, input: [5], kernel: 3, padding: [[3, 1]]}
seen: [jaxlib==0.10.2, tensorflow==2.22.0]
applies:
  - backend: &xla [jax, jax-split, "tensorflow-xla*"]
    when:
      - {op: conv, rank: [1, 2], dtype: {not: float64}, padding_before: {max: 0}, slack: {min: 0},
         any_axis: &cropped {padding_before: {max: -1}, padding_after: {min: 1}}}
      - {op: conv_transpose, rank: [1, 2], dtype: {not: float64}, stride: 1,
         overhang_before: {min: 0}, overhang: {min: 0},
         any_axis: &overhanging {overhang_before: {min: 1}, overhang_after: {max: -1}}}
    checks: [output, grad_kernel, forward_mode, second_order, per_sample, ensemble, non_finite,
             repeatable, bounds]
  - backend: *xla
    when:
      - {op: conv_transpose, rank: [1, 2], dtype: {not: float64}, padding_before: {max: 0},
         slack: {min: 0}, any_axis: *cropped}
      - {op: conv, rank: [1, 2], dtype: {not: float64}, stride: 1, overhang_before: {min: 0},
         overhang: {min: 0}, any_axis: *overhanging}
    checks: [grad_input, second_order, per_sample, ensemble, non_finite, repeatable, bounds]
intermittent: true
