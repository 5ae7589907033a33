# Written by conv-conformance repro
format: 1
cases:
- name: paddle-two-negative-sizes
  description: in Paddle's depthwise convolution, two negative output sizes end in a segfault
  batch: 2
  in_channels: 33
  out_channels: 33
  groups: 33
  input: [4, 4]
  kernel: 4
  stride: 2
  dilation: 4
  padding: [0, 1]
  repeat: 20
