title: TensorFlow adds up the taps of a float16 transposed convolution in float16
description: >
  The CPU kernel of the input gradient, which is also the transposed convolution, adds each tap's
  product into the float16 result. A sum of ones then stops at 2048. A 3-D convolution adds up
  blocks of terms in that way, so 50,688 ones come to 32,768.
witness:
  backend: tensorflow
  case: {op: conv_transpose, dtype: float16, input: [2100], kernel: 2100, data: ones, checks: [output]}
seen: [tensorflow==2.22.0]
applies:
  - backend: &all [tensorflow, tensorflow-convolution, tensorflow-raw-ops, "*tensorflow-onednn",
                   keras-tensorflow]
    when: {op: conv_transpose, dtype: float16, taps: {min: 2049}}
    checks: [output]
    message: on data of one sign
  - backend: *all
    when: {op: conv, dtype: float16, taps: {min: 2049}}
    checks: [grad_input]
    message: on data of one sign
  - backend: *all
    when: {op: conv, rank: 3, dtype: float16, terms: {output: {min: 32769}}}
    checks: [output]
    message: on data of one sign
