title: TensorFlow's graph optimiser fuses a grouped convolution into a kernel that has no groups
description: >
  Without oneDNN, a grouped convolution followed by a bias or a batch norm runs eagerly. In a
  tf.function it becomes _FusedConv2D, which raises.
witness:
  backend: tensorflow
  case: {in_channels: 4, out_channels: 4, groups: 2, input: [3, 3], kernel: 2, bias: true,
         activation: relu, wrt: []}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow, tensorflow-raw-ops]
    when: {op: conv, groups: {min: 2}}
    verdicts: [error]
    message: Fused conv implementation does not support grouped convolutions
