title: when only the kernel gradient is taken, Paddle drops its derivative by the cotangent
description: >
  dw is x·dy, yet paddle.grad with allow_unused=True gives None for its derivative by dy. It is
  right when dx is asked for in the same call. Forward mode is built on that derivative, so it
  gives zeros.
witness: {backend: paddle, case: {input: [1, 1], kernel: 1, wrt: [kernel], checks: [second_order]}}
seen: [paddlepaddle==3.3.1]
applies:
  - {backend: paddle, when: &kernel {op: conv, rank: [1, 2], wrt: [kernel, bias]},
     checks: [second_order], message: by cotangent}
  - {backend: paddle, when: *kernel, checks: [forward_mode], message: all values are zero}
