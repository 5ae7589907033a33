# Written by conv-conformance repro
format: 1
cases:
- name: onnx-export-empty-output
  description: a transposed convolution with an empty output exports, and ONNX Runtime refuses the model
  op: conv_transpose
  batch: 2
  in_channels: 2
  out_channels: 3
  input: [1, 4]
  kernel: [2, 3]
  padding: [1, 0]
