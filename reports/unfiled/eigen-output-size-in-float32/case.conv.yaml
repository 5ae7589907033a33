# Written by conv-conformance repro
format: 1
cases:
- name: eigen-output-size-in-float32
  description: past 2^24 on an axis, the last outputs are wrong
  input: [1, 16777300]
  kernel: [1, 3]
  wrt: []
  data: [separable]
