# Written by conv-conformance repro
format: 1
cases:
- name: onnxruntime-same-crops
  description: with a stride beyond the kernel, ONNX Runtime's SAME padding starts inside the input
  input: [4]
  kernel: 1
  stride: 4
  padding: same
