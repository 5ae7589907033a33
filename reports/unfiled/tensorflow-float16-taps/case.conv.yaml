# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-float16-taps
  description: TensorFlow adds up the taps of a float16 transposed convolution in float16
  op: conv_transpose
  input: [2100]
  kernel: 2100
  dtype: float16
  data: [ones]
  checks: [output]
