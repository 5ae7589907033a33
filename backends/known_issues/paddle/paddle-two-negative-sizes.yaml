title: in Paddle's depthwise convolution, two negative output sizes end in a segfault
description: The kernel is larger than the input on both axes, and their product passes for a count.
witness:
  backend: paddle
  case: {batch: 2, in_channels: 33, groups: depthwise, input: [4, 4], kernel: 4, stride: 2,
         dilation: 4, padding: [0, 1]}
seen: [paddlepaddle==3.3.1]
applies:
  - backend: paddle
    when: {op: conv, depthwise: true, rank: 2, output: {max: -1}}
    checks: [shape, output]
    verdicts: [crash]
intermittent: true
