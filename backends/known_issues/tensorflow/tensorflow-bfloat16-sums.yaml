title: TensorFlow accumulates bfloat16 gradients in bfloat16
description: >
  A sum of one sign stops growing once its terms fall below its last bit, so the witness's db is
  256 instead of 1600. Long sums in dx and dw fall short too, as do those in the output of a
  transposed, depthwise or 3-D convolution. XLA is right. With oneDNN and AVX-512, dx and dw are
  affected only with explicit padding in 2-D.
witness:
  backend: tensorflow
  case: {dtype: bfloat16, out_channels: 2, input: [40, 40], kernel: 1, bias: true, data: ones,
         cotangent: ones}
seen: [tensorflow==2.22.0]
applies:
  - backend: &all [tensorflow, tensorflow-convolution, tensorflow-raw-ops, "*tensorflow-onednn",
                   keras-tensorflow]
    when: {dtype: bfloat16, terms: {bias: {min: 257}}}
    checks: [grad_bias]
    message: on data of one sign
  - backend: *all
    when: {dtype: bfloat16, terms: {kernel: {min: 257}}}
    checks: [grad_kernel, per_sample]
    message: on data of one sign
  - backend: "keras-tensorflow*"
    when: {autocast: bfloat16, terms: {bias: {min: 257}}}
    checks: [grad_bias]
    message: on data of one sign
  - backend: "keras-tensorflow*"
    when: {autocast: bfloat16, terms: {kernel: {min: 257}}}
    checks: [grad_kernel]
    message: on data of one sign
  - backend: *all
    when: {dtype: bfloat16, terms: {input: {min: 257}}}
    checks: [grad_input]
    message: on data of one sign
  - backend: *all
    when:
      - {dtype: bfloat16, terms: {output: {min: 257}}, op: conv_transpose}
      - {dtype: bfloat16, terms: {output: {min: 257}}, depthwise: true}
      - {dtype: bfloat16, terms: {output: {min: 257}}, rank: 3}
    checks: [output]
    message: on data of one sign
