# Written by conv-conformance repro
format: 1
cases:
- name: onnx-export-dtypes
  description: a float64 or bfloat16 convolution exports, and ONNX Runtime refuses the model
  input: [4]
  kernel: 2
  dtype: float64
