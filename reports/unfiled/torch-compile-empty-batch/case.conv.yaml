# Written by conv-conformance repro
format: 1
cases:
- name: torch-compile-empty-batch
  description: for an empty batch, the kernel gradient's strides are not those that Inductor asserts
  batch: 0
  in_channels: 3
  out_channels: 4
  input: [5, 6]
  kernel: [3, 2]
  stride: 2
