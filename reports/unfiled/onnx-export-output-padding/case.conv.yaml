# Written by conv-conformance repro
format: 1
cases:
- name: onnx-export-output-padding
  description: an output padding that only the dilation allows exports, and ONNX Runtime refuses the model
  op: conv_transpose
  in_channels: 4
  input: [1, 1]
  kernel: 3
  dilation: 2
  output_padding: 1
  expect: rejected_or_correct
