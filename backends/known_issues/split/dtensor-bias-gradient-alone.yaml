title: DTensor raises when the bias's gradient is asked for without the kernel's
description: >
  Its rule expects a kernel gradient, and says "output tensor should be scalar". float64 is right,
  and so are the smallest parts, for which PyTorch does not call oneDNN.
witness:
  backend: torch-split
  case: {batch: 4, input: [3], kernel: 2, bias: true, wrt: [bias], split: batch}
seen: [torch==2.13.0]
when: {wrt: {any: bias}, dtype: {not: float64}}
applies:
  - backend: torch-split
    when: {split: batch, wrt: {not: {any: kernel}}}
    checks: [grad_bias, grad_input]
    verdicts: [error]
    message: output tensor should be scalar
