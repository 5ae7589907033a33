# Written by conv-conformance repro
format: 1
cases:
- name: jax-stride-zero
  description: jax.eval_shape gives a shape for a stride of 0
  input: [3]
  kernel: 2
  stride: 0
  expect: rejected
  kernel_shape: [1, 1, 2]
  checks: [output]
