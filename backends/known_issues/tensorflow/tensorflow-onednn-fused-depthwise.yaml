title: with oneDNN, a depthwise convolution with explicit padding and a bias aborts in a tf.function
description: >
  The process dies of a failed check in tensor_format.h. It is right when run eagerly, with the
  padding SAME, without the bias, and in float64.
witness:
  backend: tensorflow-onednn
  case: {in_channels: 2, groups: depthwise, input: [4, 4], kernel: 2, padding: 1, bias: true,
         activation: relu, wrt: []}
seen: [tensorflow==2.22.0]
when: {op: conv, rank: 2, depthwise: true, bias: true, dtype: [float32, bfloat16],
       padding_style: {not: [valid, same]}}
applies:
  # The backend makes a tf.function where the convolution has a neighbour.
  - backend: tensorflow-onednn
    when:
      - {activation: {not: none}}
      - {residual: {not: none}}
      - {batch_norm: true}
      - {separate_padding: true}
    verdicts: [crash]
    message: tensor_format.h
