# Written by conv-conformance repro
format: 1
cases:
- name: torch-compile-dynamic-strides
  description: with dynamic shapes, Inductor fails to order the strides of a convolution's operand
  batch: 2
  in_channels: 2
  out_channels: 3
  input: [7, 8]
  kernel: [2, 4]
  stride: 3
  padding: full
  layout: channels_last
