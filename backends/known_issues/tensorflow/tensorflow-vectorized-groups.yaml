title: tf.vectorized_map mixes the groups of a kernel gradient
description: >
  Where the input is shared and the cotangents are stacked, its rule for Conv2DBackpropFilter folds
  the stack into the output channels, one member after another. With groups that pairs output
  channels with the wrong input channels. It shows wherever the op itself accepts groups.
witness: {backend: tensorflow-onednn, case: {in_channels: 4, out_channels: 2, groups: 2, input: [1, 1], kernel: 1, checks: [ensemble]}}
seen: [tensorflow==2.22.0]
applies:
  - backend: "*tensorflow*"
    when: {op: conv, rank: [1, 2], groups: {min: 2}, batch: {min: 1}}
    checks: [ensemble]
    message: "dw:"
