# Written by conv-conformance repro
format: 1
cases:
- name: torch-permuted-kernel
  description: PyTorch refuses its own gradient buffer for a permuted kernel with one output channel
  in_channels: 3
  input: [1, 2]
  kernel: [1, 2]
  repeat: 20
