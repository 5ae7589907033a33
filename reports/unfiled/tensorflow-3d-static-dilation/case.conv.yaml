# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-3d-static-dilation
  description: the static shape of conv3d swaps the dilations of height and width
  input: [1, 3, 3]
  kernel: [1, 2, 2]
  dilation: [1, 1, 2]
  bias: true
