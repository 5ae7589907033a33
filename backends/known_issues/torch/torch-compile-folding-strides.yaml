title: with inductor's folding pass, a convolution of one pixel has other strides than were planned
description: >
  It takes efficient_conv_bn_eval_fx_passes, float16, channels last and a depthwise kernel. The
  compiled code then stops at its own assertion. float32 and a 3×3 input are right.
witness:
  backend: torch-compile
  case: {dtype: float16, batch: 2, in_channels: 4, groups: depthwise, input: [1, 1], kernel: [2, 3],
         stride: 2, padding: [2, 3], bias: true, batch_norm: true, layout: channels_last}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile
    when: {op: conv, rank: 2, input: 1, depthwise: true, dtype: float16, batch_norm: true,
           layout: channels_last}
    checks: [shape, output]
    verdicts: [error]
    message: "AssertionError: expected size"
