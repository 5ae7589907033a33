# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-3d-same-padding
  description: with a stride beyond the kernel, conv3d with SAME padding starts inside the input
  input: [6, 1, 1]
  kernel: 1
  stride: [3, 1, 1]
  padding: same
