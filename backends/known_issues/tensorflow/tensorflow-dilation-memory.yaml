title: tf.nn.convolution needs memory in proportion to the dilation
description: >
  It pads the input to a multiple of the dilation and moves that into the batch, even for a kernel
  of 1, on which the dilation has no effect. With a dilation of 2³¹ − 1 it asks for terabytes.
witness:
  backend: tensorflow-convolution
  case: {batch: 4, in_channels: 8, input: [3, 65], kernel: 1, dilation: [1, 2147483647]}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow-convolution, "keras-tensorflow*"]
    when: {op: conv, dilation: {any: {min: 16777216}}}
    checks: [shape, output]
    verdicts: [error]
    message: ResourceExhaustedError
