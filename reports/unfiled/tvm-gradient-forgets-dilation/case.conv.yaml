# Written by conv-conformance repro
format: 1
cases:
- name: tvm-gradient-forgets-dilation
  description: TVM's gradient rule for conv2d leaves the dilation out
  input: [2, 3]
  kernel: [1, 2]
  stride: [1, 2]
  dilation: [1, 2]
