title: tf.vectorized_map takes every bias in channels first for that of a 2-D convolution
description: >
  Its rules for BiasAdd and BiasAddGrad count on two spatial axes. In 1-D and 3-D the mapped op
  raises. Where the batch happens to equal the channels, a stacked bias in 1-D is added along the
  batch without an error. Channels last is right.
witness:
  backend: tensorflow-onednn
  case: {batch: 2, out_channels: 2, input: [3], kernel: 1, bias: true, layout: channels_first,
         checks: [per_sample]}
seen: [tensorflow==2.22.0]
when: {rank: [1, 3], bias: true, layout: channels_first}
applies:
  - backend: "*tensorflow*"
    checks: [per_sample, ensemble]
    verdicts: [error]
    message: BiasAdd
  - backend: "*tensorflow*"
    when: {rank: 3}
    checks: [per_sample, ensemble]
    verdicts: [error]
    message: Shapes must be equal rank
  - backend: "*tensorflow*"
    when: {rank: 1, batch: {min: 2}, out_channels: {min: 2}}
    checks: [ensemble]
    message: "output:"
