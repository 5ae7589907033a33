title: TensorFlow adds up a float16 kernel gradient in float16
description: >
  Over 8,192 positions with an input of 1 and a cotangent of 0.2, the gradient is 1770 for 1638.
  Terms of 1 hide it, so the cases show it only behind an activation, whose slope scales them,
  and in the depthwise kernel.
witness:
  backend: tensorflow
  case: {dtype: float16, batch: 4, in_channels: 3, out_channels: 2, input: [2048], kernel: 1,
         stride: 2, padding: same, bias: true, batch_norm: true, activation: {leaky_relu: 0.2},
         magnitude: {}, layout: channels_last}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow, tensorflow-convolution, tensorflow-raw-ops, "*tensorflow-onednn",
              keras-tensorflow]
    when:
      - {dtype: float16, terms: {kernel: {min: 2049}}, activation: {not: none}}
      - {dtype: float16, terms: {kernel: {min: 2049}}, depthwise: true}
    checks: [grad_kernel]
    message: on data of one sign
