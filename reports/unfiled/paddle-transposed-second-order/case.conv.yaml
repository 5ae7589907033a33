# Written by conv-conformance repro
format: 1
cases:
- name: paddle-transposed-second-order
  description: in Paddle, differentiating only some gradients of a transposed convolution is an internal
    error
  op: conv_transpose
  input: [1, 1]
  kernel: 1
  wrt: [kernel]
  checks: [second_order]
