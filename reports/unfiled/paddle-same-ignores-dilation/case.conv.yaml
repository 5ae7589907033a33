# Written by conv-conformance repro
format: 1
cases:
- name: paddle-same-ignores-dilation
  description: with padding="SAME", Paddle silently ignores the dilation
  input: [3]
  kernel: 2
  dilation: 2
  padding: same
