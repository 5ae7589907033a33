title: XLA's kernel gradient ignores the padding of a single pixel
description: >
  The witness's only window lies in the padding, so its kernel gradient is 0. XLA reads the pixel
  instead. It is right with a batch of 16, with 3 input channels, and in 1-D and 3-D.
witness:
  backend: jax
  case: {batch: 32, input: [1, 1], kernel: 1, stride: 3, padding: 1}
seen: [jaxlib==0.10.2, tensorflow==2.22.0]
applies:
  - backend: [jax, jax-split, "tensorflow-xla*"]
    when: {op: conv, rank: 2, input: 1, kernel: 1, output: 1, in_channels: 1, batch: {min: 17},
           padding_before: {any: {min: 1}}}
    checks: [grad_kernel]
