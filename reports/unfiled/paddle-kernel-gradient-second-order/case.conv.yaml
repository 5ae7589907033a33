# Written by conv-conformance repro
format: 1
cases:
- name: paddle-kernel-gradient-second-order
  description: when only the kernel gradient is taken, Paddle drops its derivative by the cotangent
  input: [1, 1]
  kernel: 1
  wrt: [kernel]
  checks: [second_order]
