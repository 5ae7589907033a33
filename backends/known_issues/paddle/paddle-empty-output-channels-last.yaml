title: in Paddle, an output of size 0 in channels last ends in SIGFPE
url: https://github.com/PaddlePaddle/Paddle/issues/76955
description: The process dies of a division by zero, where it should raise.
witness: {backend: paddle, case: {input: [2, 2], kernel: 3, layout: NHWC, out_channels: 2}}
seen: [paddlepaddle==3.3.1]
applies:
  - backend: paddle
    when: {op: conv, output: {any: 0}, layout: channels_last}
    checks: [shape, output]
    verdicts: [crash]
    message: SIGFPE
