# Written by conv-conformance repro
format: 1
cases:
- name: torch-compile-forward-mode-padding
  description: Inductor cannot compile torch.func.jvp of a convolution with a padding mode
  input: [2, 2]
  kernel: 1
  padding: 1
  padding_mode: reflect
  checks: [forward_mode]
