title: with a stride beyond the kernel, ONNX Runtime's SAME padding starts inside the input
description: >
  Where the windows leave two or more positions of an axis over, the padding comes to a negative
  amount, and ONNX Runtime crops by it. onnx.reference stops at 0, as TensorFlow's definition does.
witness: {backend: onnxruntime, case: {input: [4], kernel: 1, stride: 4, padding: same}}
seen: [onnxruntime==1.32.0]
applies:
  - backend: onnxruntime
    when: {op: conv, padding: [same, same_lower], slack: {any: {min: 2}}}
    checks: [output]
