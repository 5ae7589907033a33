title: XLA aborts on a small convolution with a kernel of 2, a stride of 2 and a padding of 1 on one axis
description: >
  XLA's simplifier swaps the operands of the convolution that gives the input gradient, or a
  transposed output, and then fails its own check: "Window dimensions do not match RHS shape". It
  also takes another axis on which the kernel is larger than the cotangent, or than a transposed input.
witness:
  backend: jax
  case: {input: [4, 4], kernel: [3, 2], stride: [1, 2], padding: [0, 1]}
seen: [jaxlib==0.10.2, tensorflow==2.22.0]
when:
  rank: [2, 3]
  any_axis: {kernel: 2, stride: 2, dilation: 1, padding_before: 1, stride_remainder: 0}
applies:
  - backend: &xla [jax, jax-split, "tensorflow-xla*"]
    when: {op: conv}
    checks: [grad_input]
    verdicts: [crash]
    message: algebraic_simplifier.cc
  - backend: *xla
    when: {op: conv_transpose}
    checks: [output]
    verdicts: [crash]
    message: algebraic_simplifier.cc
