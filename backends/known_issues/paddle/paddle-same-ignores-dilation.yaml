title: with padding="SAME", Paddle silently ignores the dilation
description: >
  The output and both gradients are those of an undilated kernel. The docstrings of conv1d and
  conv2d state no such limit, and the same amounts given as numbers are right.
witness: {backend: paddle, case: {input: [3], kernel: 2, dilation: 2, padding: same}}
seen: [paddlepaddle==3.3.1]
applies:
  - backend: paddle
    when: {op: conv, padding: same, any_axis: {dilation: {min: 2}, kernel: {min: 2}}}
    checks: [output, grad_input, grad_kernel, forward_mode, second_order, non_finite]
