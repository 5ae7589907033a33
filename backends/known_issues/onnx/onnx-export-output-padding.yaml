title: an output padding that only the dilation allows exports, and ONNX Runtime refuses the model
description: >
  PyTorch takes an output padding below the stride or the dilation, and so does ONNX's text. ONNX
  Runtime demands one below the stride, and says so only when the model runs.
witness:
  backend: torch-onnx
  case: {op: conv_transpose, in_channels: 4, input: [1, 1], kernel: 3, dilation: 2,
         output_padding: 1, expect: rejected_or_correct}
seen: [onnxruntime==1.32.0]
applies:
  - backend: torch-onnx
    when: {op: conv_transpose, dilation: {any: {min: 2}}, output_padding: {any: {min: 1}}}
    message: may be too large for stride
