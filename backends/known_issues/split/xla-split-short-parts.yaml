title: with a stride and parts shorter than the halo, XLA's partitioner is wrong or raises
description: >
  The input gradient, and the output of a transposed convolution, get wrong values beside the seams.
  On other sizes the verifier refuses the partitioner's own dynamic-slice.
witness:
  backend: jax-split
  case: {input: [2], kernel: 5, stride: 2, padding: [[1, 2]], split: width, devices: 4}
seen: [jaxlib==0.10.2]
device: any
when: {halo_excess: {max: -1}, stride: {any: {min: 2}}}
applies:
  - {backend: jax-split, when: {op: conv}, checks: [grad_input, second_order]}
  - {backend: jax-split, when: {op: conv_transpose}, checks: [output, forward_mode, second_order]}
  - {backend: jax-split, verdicts: [error], message: greater than dynamic slice dimension}
