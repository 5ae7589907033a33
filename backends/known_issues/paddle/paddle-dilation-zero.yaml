title: Paddle's transposed convolution accepts a dilation of 0
url: https://github.com/PaddlePaddle/Paddle/issues/64840
description: Its plain convolution refuses the same request.
witness:
  backend: paddle
  case: {op: conv_transpose, input: [1, 2], kernel: [1, 2], dilation: [1, 0], expect: rejected}
seen: [paddlepaddle==3.3.1]
applies:
  - {backend: paddle, when: {op: conv_transpose, dilation: {any: 0}}, checks: [output]}
