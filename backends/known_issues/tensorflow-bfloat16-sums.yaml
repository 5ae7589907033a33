title: TensorFlow accumulates bfloat16 gradients in bfloat16
description: >
  A sum of one sign stops growing once its terms fall below its last bit, so the witness's db is
  256 instead of 1600. Long sums in dx, and below 3-D in dw, fall short too. XLA is right. With
  oneDNN and AVX-512, dx and dw are affected only with explicit padding in 2-D.
witness:
  backend: tensorflow
  case: {dtype: bfloat16, out_channels: 2, input: [40, 40], kernel: 1, bias: true, data: ones,
         cotangent: ones}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow, tensorflow-convolution, tensorflow-raw-ops, "*tensorflow-onednn", keras-tensorflow]
    when: {dtype: bfloat16, terms: {any: {min: 257}}}
    checks: [grad_input, grad_kernel, grad_bias]
    message: on data of one sign
