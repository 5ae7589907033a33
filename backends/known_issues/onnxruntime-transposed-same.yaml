title: ONNX Runtime's ConvTranspose with SAME padding returns less than input × stride
description: >
  With a stride beyond the kernel, the witness's output has the size 1×2, where the specification
  gives 1×4.
witness: {backend: onnxruntime, case: {op: conv_transpose, input: [1, 1], kernel: [1, 2], stride: [1, 4], padding: same}}
seen: [onnxruntime==1.32.0]
applies:
  - backend: onnxruntime
    when: {op: conv_transpose, padding: [same, same_lower], padding_after: {any: {max: -1}}}
    checks: [shape, output]
    message: has the shape
