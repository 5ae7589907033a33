title: with a stride beyond the kernel, ONNX Runtime's SAME padding starts inside the input
description: >
  Where the windows leave positions of an axis over, the padding comes to a negative amount, and
  ONNX Runtime crops the start by part of it: from three positions on with SAME_UPPER, and from four
  with SAME_LOWER. onnx.reference stops at 0, as TensorFlow's definition does. microsoft/onnxruntime#10086
  is related.
witness: {backend: onnxruntime, case: {input: [4], kernel: 1, stride: 4, padding: same}}
seen: [onnxruntime==1.32.0]
applies:
  - backend: onnxruntime
    when:
      - {op: conv, padding: same, slack: {any: {min: 3}}}
      - {op: conv, padding: same_lower, slack: {any: {min: 4}}}
    checks: [output]
