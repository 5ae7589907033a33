# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-vectorized-explicit-padding
  description: tf.vectorized_map drops a convolution's explicit padding
  batch: 2
  input: [2, 2]
  kernel: 2
  padding: 1
  checks: [per_sample]
