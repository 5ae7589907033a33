# Written by conv-conformance repro
format: 1
cases:
- name: onnxruntime-transposed-same
  description: ONNX Runtime's ConvTranspose with SAME padding returns less than input × stride
  op: conv_transpose
  input: [1, 1]
  kernel: [1, 2]
  stride: [1, 4]
  padding: same
