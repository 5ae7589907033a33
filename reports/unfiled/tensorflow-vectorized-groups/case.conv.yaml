# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-vectorized-groups
  description: tf.vectorized_map mixes the groups of a kernel gradient
  in_channels: 4
  out_channels: 2
  groups: 2
  input: [1, 1]
  kernel: 1
  checks: [ensemble]
