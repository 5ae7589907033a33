# Written by conv-conformance repro
format: 1
cases:
- name: tvm-dilation-zero
  description: TVM accepts a dilation of 0
  input: [1, 2]
  kernel: [1, 2]
  dilation: [1, 0]
  expect: rejected
  kernel_shape: [1, 1, 1, 2]
  checks: [output]
