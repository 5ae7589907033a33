title: on a mesh with channels along one axis, XLA's partitioner gives wrong values
description: >
  Split by output channel and by height over 2×2 devices, the output is twice the right one. With
  groups, and split by input channel and by another axis, a gradient is doubled or takes the wrong
  channels, or the partitioner makes a convolution that XLA itself refuses. Either axis alone is
  right.
witness:
  backend: jax-split
  case: {in_channels: 2, out_channels: 4, groups: 2, batch: 2, input: [1], kernel: 1,
         split: [batch, in_channels]}
seen: [jaxlib==0.10.2]
device: any
applies:
  - backend: jax-split
    when:
      - {split_axes: 2, split: {any: [in_channels, out_channels]}, groups: {min: 2}}
      - {split_axes: 2, split: {any: [in_channels, out_channels]}, split_in_space: true}
    checks: [output, grad_input, grad_kernel, grad_bias, forward_mode, second_order]
  - backend: jax-split
    when: {split_axes: 2, split: {any: [in_channels, out_channels]}, groups: {min: 2}}
    checks: [grad_input]
    verdicts: [error]
    message: to be divisible by feature_group_count
