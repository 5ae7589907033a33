title: depthwise_conv2d accepts a stride together with a dilation, and is wrong
url: https://github.com/tensorflow/tensorflow/issues/100237
description: >
  TensorFlow documents the combination as invalid, does not check it, and returns wrong values or
  a wrong shape, also with oneDNN and under XLA.
witness:
  backend: tensorflow
  case: {in_channels: 2, groups: depthwise, input: [4, 4], kernel: 3, stride: 2, dilation: 2,
         padding: same}
seen: [tensorflow==2.22.0]
when: {op: conv, rank: 2, depthwise: true, stride: {any: {min: 2}}, dilation: {any: {min: 2}}}
applies:
  - backend: [tensorflow, tensorflow-onednn, "tensorflow-xla*"]
    checks: [shape, output, grad_input, grad_kernel, forward_mode, second_order, per_sample,
             ensemble, non_finite]
  # An activation takes its slope from the wrong output.
  - backend: [tensorflow, tensorflow-onednn, "tensorflow-xla*"]
    when: {activation: {not: none}}
    checks: [grad_bias, grad_residual]
  # A residual cannot be added to an output of the wrong shape.
  - backend: [tensorflow, tensorflow-onednn, "tensorflow-xla*"]
    when: {residual: {not: none}}
    verdicts: [error]
    message: Dimensions must be equal
