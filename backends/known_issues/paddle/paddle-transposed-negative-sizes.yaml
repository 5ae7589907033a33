title: Paddle gives a transposed convolution that crops more than its output a negative shape
description: >
  With a 2×3 input, a 2×2 kernel and padding 3, the result has the shape [2, 3, -3, -2]. With two
  negative sizes their product passes for a count, and reading the result ends in a segfault.
witness:
  backend: paddle
  case: {op: conv_transpose, batch: 2, in_channels: 2, out_channels: 3, input: [3, 2, 3], kernel: 2,
         padding: [3, 3, 0]}
seen: [paddlepaddle==3.3.1]
applies:
  - backend: paddle
    when: {op: conv_transpose, negative_axes: 2}
    checks: [shape, output]
    verdicts: [crash]
