title: tinygrad raises for an input gradient when a transposed convolution's taps are all cropped
description: >
  With an input of 1, a kernel of 2, a dilation of 3 and a padding of 1, both taps land in what is
  cropped. The output is right, and the input gradient should be zero, but taking it raises "bad
  reshape". With a dilation of 4 it is right.
witness:
  backend: tinygrad
  case: {op: conv_transpose, out_channels: 2, input: [1], kernel: 2, dilation: 3, padding: 1}
seen: [tinygrad==0.14.0]
applies:
  - backend: tinygrad
    when: {op: conv_transpose, any_axis: {input: 1, dilation: {min: 2}, padding_before: {min: 1}}}
    checks: [grad_input, second_order]
    verdicts: [error]
    message: "bad reshape: ()"
