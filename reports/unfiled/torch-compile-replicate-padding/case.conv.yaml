# Written by conv-conformance repro
format: 1
cases:
- name: torch-compile-replicate-padding
  description: the input gradient of replicate padding has other strides than Inductor asserts
  batch: 2
  in_channels: 2
  out_channels: 4
  input: [5, 6]
  kernel: 3
  padding: 1
  padding_mode: replicate
