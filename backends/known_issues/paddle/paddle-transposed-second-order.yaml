title: in Paddle, differentiating only some gradients of a transposed convolution is an internal error
description: It raises "empty GradSlotMeta", where other such cases say that no kernel is registered.
witness:
  backend: paddle
  case: {op: conv_transpose, input: [1, 1], kernel: 1, wrt: [kernel], checks: [second_order]}
seen: [paddlepaddle==3.3.1]
applies:
  - backend: paddle
    when: {op: conv_transpose, rank: 2}
    checks: [second_order, forward_mode]
    verdicts: [error]
    message: empty GradSlotMeta
