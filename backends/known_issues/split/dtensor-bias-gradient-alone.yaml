title: DTensor raises when the bias's gradient is asked for without the kernel's
description: Its rule expects a kernel gradient, and says "output tensor should be scalar".
witness:
  backend: torch-split
  case: {batch: 2, input: [3], kernel: 1, bias: true, wrt: [bias], split: batch}
seen: [torch==2.13.0]
applies:
  - backend: torch-split
    when: {split: batch, wrt: {not: {any: kernel}}}
    checks: [grad_bias, grad_input]
    verdicts: [error]
    message: output tensor should be scalar
