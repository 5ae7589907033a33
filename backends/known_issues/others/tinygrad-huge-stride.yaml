title: the time of tinygrad's gradients grows with the stride, however small the input is
description: >
  On 4 samples and one channel, the gradients take 0.1 s with a stride of 2**20 and 1 s with 2**27.
  The output takes 0.01 s with either. With more channels, they do not come within a minute. A huge
  dilation can do the same.
witness:
  backend: tinygrad
  case: {batch: 16, in_channels: 8, out_channels: 8, input: [4], kernel: 3, stride: 2147483647,
         tags: [slow]}
seen: [tinygrad==0.14.0]
applies:
  - backend: tinygrad
    when:
      - {op: conv, stride: {any: {min: 65535}}}
      - {op: conv, dilation: {any: {min: 2147483647}}}
    checks: [grad_input, grad_kernel, grad_bias]
    verdicts: [timeout]
