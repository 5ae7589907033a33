title: for an empty batch, the kernel gradient's strides are not those that Inductor asserts
description: The compiled backward pass fails its own assertion on the strides of dw.
witness:
  backend: torch-compile
  case: {batch: 0, in_channels: 3, out_channels: 4, input: [5, 6], kernel: [3, 2], stride: 2}
seen: [torch==2.13.0]
applies:
  - {backend: [torch-compile, torch-compile-dynamic], when: {batch: 0}, checks: [grad_kernel],
     verdicts: [error], message: expected size}
