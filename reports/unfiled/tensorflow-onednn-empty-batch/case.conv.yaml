# Written by conv-conformance repro
format: 1
cases:
- name: tensorflow-onednn-empty-batch
  description: with oneDNN, TensorFlow's results for an empty batch have the shape of an operand
  batch: 0
  input: [2, 2]
  kernel: 2
