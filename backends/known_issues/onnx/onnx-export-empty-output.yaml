title: a transposed convolution with an empty output exports, and ONNX Runtime refuses the model
description: >
  Where the padding crops a whole axis away, PyTorch returns an empty tensor and exports the module
  with no warning. ONNX Runtime raises when the model runs.
witness:
  backend: torch-onnx
  case: {op: conv_transpose, batch: 2, in_channels: 2, out_channels: 3, input: [1, 4],
         kernel: [2, 3], padding: [1, 0]}
seen: [onnxruntime==1.32.0]
applies:
  - backend: torch-onnx
    when: {op: conv_transpose, output: {any: {max: 0}}}
    message: Computed output dimension is <= 0
