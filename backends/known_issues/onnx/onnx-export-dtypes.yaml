title: a bfloat16 convolution exports to a model that is not valid
description: >
  Conv and ConvTranspose take bfloat16 only from opset 22, and the exporter writes an earlier one.
  The export gives no warning, and ONNX Runtime refuses the model.
witness: {backend: torch-onnx, case: {input: [4], kernel: 2, dtype: bfloat16}}
seen: [onnxruntime==1.32.0]
applies:
  - backend: torch-onnx
    when: {dtype: bfloat16}
    message: "Type Error: Type 'tensor(bfloat16)'"
