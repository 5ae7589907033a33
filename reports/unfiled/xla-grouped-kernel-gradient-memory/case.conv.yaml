# Written by conv-conformance repro
format: 1
cases:
- name: xla-grouped-kernel-gradient-memory
  description: XLA's kernel gradient needs memory that grows with the square of the groups
  in_channels: 262144
  out_channels: 262144
  groups: 262144
  input: [5]
  kernel: 3
  wrt: [kernel]
  data: [separable]
