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
applies:
  - backend: [tensorflow, tensorflow-onednn, tensorflow-xla]
    when: {op: conv, rank: 2, depthwise: true, stride: {any: {min: 2}}, dilation: {any: {min: 2}}}
    checks: [shape, output, grad_input, grad_kernel, forward_mode, second_order, per_sample,
             ensemble, non_finite]
