title: a float64 or bfloat16 convolution exports, and ONNX Runtime refuses the model
description: >
  ONNX Runtime has no float64 Conv or ConvTranspose for the CPU. In bfloat16 the exported graph is
  invalid, as those ops take that type only from opset 22, and the exporter writes an earlier one.
  The export gives no warning of either.
witness: {backend: torch-onnx, case: {input: [4], kernel: 2, dtype: float64}}
seen: [onnxruntime==1.32.0]
applies:
  - backend: torch-onnx
    when: {dtype: float64}
    message: Could not find an implementation for Conv
  - backend: torch-onnx
    when: {dtype: bfloat16}
    message: "Type Error: Type 'tensor(bfloat16)'"
