title: with oneDNN, TensorFlow's results for an empty batch have the shape of an operand
description: >
  The output comes back in the input's shape, and the input gradient of a transposed convolution
  in 2-D or 3-D in the output's. oneDNN takes float32, and with AVX-512 bfloat16 too.
witness: {backend: tensorflow-onednn, case: {batch: 0, input: [2, 2], kernel: 2}}
seen: [tensorflow==2.22.0]
applies:
  - backend: "*tensorflow-onednn"
    when: {batch: 0, dtype: [float32, bfloat16]}
    checks: [shape, output, grad_input]
    verdicts: [fail, error]
