title: the static shape of conv3d swaps the dilations of height and width
description: >
  The witness's output has the size 1×2×1, and a traced tf.function says 1×1×2. Tracing raises
  where the swapped dilation makes the kernel too large. Otherwise it shows only with oneDNN or XLA,
  as the CPU refuses a dilation in 3-D. The derivatives of a transposed convolution make such a call.
witness: {backend: tensorflow-onednn, case: {input: [1, 3, 3], kernel: [1, 2, 2], dilation: [1, 1, 2], bias: true}}
seen: [tensorflow==2.22.0]
when: {rank: 3, square_dilation: false}
applies:
  - backend: [tensorflow-onednn, "tensorflow-xla*"]
    when: {op: conv}
    checks: [shape]
    message: static inference says
  # The backends trace a convolution that has a neighbour. The kernel may then seem too large, and
  # a residual does not fit.
  - backend: [tensorflow, tensorflow-onednn]
    when:
      - {activation: {not: none}}
      - {residual: {not: none}}
      - {batch_norm: true}
      - {separate_padding: true}
    verdicts: [error]
    message: Negative dimension size
  - backend: [tensorflow, tensorflow-onednn, "tensorflow-xla*"]
    when: {op: conv, residual: {not: none}}
    verdicts: [error]
    message: Dimensions must be equal
  - backend: tensorflow-onednn
    when: &transposed {op: conv_transpose}
    checks: [forward_mode]
    verdicts: [error]
    message: Negative dimension size
  - {backend: "tensorflow-xla*", verdicts: [error], message: Negative dimension size}
  - {backend: "tensorflow-xla*", when: *transposed, verdicts: [error],
     message: Incompatible shapes between op input and calculated input gradient}
  - {backend: "tensorflow-xla*", when: {op: conv}, verdicts: [error],
     message: is not compatible with the shape this function was traced with}
