title: ONNX Runtime's ConvTranspose with SAME padding returns less than input × stride
description: >
  With a stride beyond the kernel, the witness's output has 2 positions, where the specification
  and onnx.reference give 3.
witness: {backend: onnxruntime, case: {op: conv_transpose, input: [1], kernel: 2, stride: 3, padding: same_lower}}
seen: [onnxruntime==1.32.0]
when: {op: conv_transpose, padding: same_lower, padding_after: {any: -1}}
applies:
  - backend: [onnxruntime, onnxscript]
    checks: [shape, output]
    message: has the shape
  # A residual cannot be added to an output of the wrong shape.
  - backend: [onnxruntime, onnxscript]
    when: {residual: {not: none}}
    verdicts: [error]
    message: Incompatible dimensions
