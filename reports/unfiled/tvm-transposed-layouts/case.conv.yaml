# Written by conv-conformance repro
format: 1
cases:
- name: tvm-transposed-layouts
  description: TVM accepts a transposed convolution in any layout, and then fails with an internal error
  op: conv_transpose
  in_channels: 2
  out_channels: 3
  input: [4, 4]
  kernel: 3
  layout: channels_last
  wrt: []
