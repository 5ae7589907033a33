title: with oneDNN, TensorFlow's results for an empty batch have the shape of an operand
description: >
  The output comes back in the input's shape, and the input gradient of a transposed convolution
  in 2-D or 3-D in the output's. oneDNN takes float32, and with AVX-512 bfloat16 too.
witness: {backend: tensorflow-onednn, case: {batch: 0, input: [2, 2], kernel: 2}}
seen: [tensorflow==2.22.0]
applies:
  - backend: "*tensorflow-onednn"
    when: {batch: 0, op: conv, dtype: float32}
    checks: [shape, output]
    message: has the shape
  # A layer adds its bias to the misshapen output.
  - backend: keras-tensorflow-onednn
    when: {batch: 0, op: conv, dtype: float32, bias: true}
    checks: [shape, output]
    verdicts: [error]
  - backend: "*tensorflow-onednn"
    when: {batch: 0, op: conv_transpose, rank: [2, 3], dtype: float32}
    checks: [grad_input, second_order]
    message: has the shape
  - backend: "*tensorflow-onednn"
    when: {batch: 0, op: conv_transpose, dtype: float32}
    checks: [ensemble]
    verdicts: [error]
    message: Incompatible shapes during merge
  - backend: "*tensorflow-onednn"
    when: {batch: 0, dtype: bfloat16}
    cpu: avx512f
    checks: [shape, output, grad_input]
    verdicts: [fail, error]
