title: the static shape of conv3d swaps the dilations of height and width
description: >
  The witness's output has the size 1×2×1, and a traced tf.function says 1×1×2. It shows with
  oneDNN or XLA, as the CPU otherwise refuses a dilation in 3-D. For a transposed convolution,
  forward mode traces such a call, as do the gradients under XLA, and they raise.
witness: {backend: tensorflow-onednn, case: {input: [1, 3, 3], kernel: [1, 2, 2], dilation: [1, 1, 2], bias: true}}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow-onednn, tensorflow-xla]
    when: {op: conv, rank: 3, dilation: {any: {min: 2}}}
    checks: [shape]
    message: static inference says
  # With a neighbour the call is traced, and the residual does not fit the static shape.
  - backend: [tensorflow, tensorflow-onednn, tensorflow-xla]
    when: {op: conv, rank: 3, dilation: {any: {min: 2}}, residual: {not: none}}
    verdicts: [error]
    message: Dimensions must be equal
  - backend: tensorflow-onednn
    when: &transposed {op: conv_transpose, rank: 3, dilation: {any: {min: 2}}}
    checks: [forward_mode]
    verdicts: [error]
    message: Negative dimension size
  - {backend: tensorflow-xla, when: *transposed, verdicts: [error], message: Negative dimension size}
  - {backend: tensorflow-xla, when: *transposed, verdicts: [error],
     message: Incompatible shapes between op input and calculated input gradient}
