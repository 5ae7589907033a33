title: XLA's partitioner aborts on a strided convolution that is split along a spatial axis
description: >
  It takes a transposed convolution with a stride, or the input gradient of a plain one, with a
  padding that does not suit the parts. A check in spmd_partitioner.cc then ends the process.
witness:
  backend: jax-split
  case: {op: conv_transpose, input: [2], kernel: 2, stride: 2, padding: [[2, 0]], split: width}
seen: [jaxlib==0.10.2]
device: any
applies:
  - backend: [jax, jax-split]
    when: {split_in_space: true, stride: {any: {min: 2}}}
    verdicts: [crash]
    message: spmd_partitioner.cc
