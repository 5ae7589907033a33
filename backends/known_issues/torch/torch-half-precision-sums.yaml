title: PyTorch's own CPU kernels add up some half-precision sums in half precision
url: https://github.com/pytorch/pytorch/issues/153276
description: >
  Where oneDNN does not take the call, one matrix product is summed in 32 bits, but the products
  are added in the operands' dtype: over the samples for dw and for a dilated convolution's db, and
  over the kernel's taps for dx and for a transposed output. A sum of ones then stops at 2048 in
  float16 and at 256 in bfloat16.
witness:
  backend: torch-no-onednn
  case: {dtype: float16, batch: 2500, input: [1, 1], kernel: 1, data: ones, cotangent: ones}
seen: [torch==2.10.0, torch==2.13.0]
applies:
  - backend: &all [torch, torch-no-onednn, torch-grad-ops, "torch-compile*", keras-torch]
    when:
      - {dtype: float16, batch: {min: 2}, terms: {kernel: {min: 2049}}}
      - {dtype: bfloat16, batch: {min: 2}, terms: {kernel: {min: 257}}}
      - {dtype: [float16, bfloat16], batch: {min: 257}}
    checks: [grad_kernel, second_order, ensemble]
    message: on data of one sign
  - backend: *all
    when: {op: conv, dtype: bfloat16, dilation: {any: {min: 2}}, batch: {min: 2},
           terms: {bias: {min: 257}}}
    checks: [grad_bias]
    message: on data of one sign
  - backend: *all
    when: {op: conv, dtype: [float16, bfloat16], taps: {min: 257}}
    checks: [grad_input, second_order, per_sample, ensemble]
    message: on data of one sign
  - backend: *all
    when: {op: conv_transpose, dtype: [float16, bfloat16], taps: {min: 257}}
    checks: [output, forward_mode, second_order, per_sample, ensemble]
    message: on data of one sign
