# Written by conv-conformance repro
format: 1
cases:
- name: tvm-empty-batch
  description: for an empty batch, TVM leaves the kernel and bias gradients unwritten, or fails to build
    them
  batch: 0
  in_channels: 3
  out_channels: 40
  input: [5, 6]
  kernel: [3, 2]
  bias: true
  repeat: 20
