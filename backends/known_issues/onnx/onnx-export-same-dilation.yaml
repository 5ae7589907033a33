title: ONNX Runtime refuses an exported convolution with same padding and a dilation
url: https://github.com/microsoft/onnxruntime/issues/20582
description: >
  PyTorch's TorchScript exporter writes padding="same" as auto_pad SAME_UPPER, which ONNX Runtime
  does not run with a dilation. The dynamo exporter writes the amounts, and its model is right.
witness:
  backend: torch-onnx
  case: {in_channels: 2, out_channels: 3, input: [8, 8], kernel: 3, dilation: 2, padding: same}
seen: [onnxruntime==1.32.0]
applies:
  - backend: torch-onnx
    when: {op: conv, dilation: {any: {min: 2}}}
    message: Dilation not supported for AutoPadType
