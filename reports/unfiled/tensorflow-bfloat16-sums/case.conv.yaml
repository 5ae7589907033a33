# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-bfloat16-sums
  description: TensorFlow accumulates bfloat16 gradients in bfloat16
  out_channels: 2
  input: [40, 40]
  kernel: 1
  bias: true
  dtype: bfloat16
  data: [ones]
  cotangent: ones
