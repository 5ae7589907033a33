title: XLA takes minutes to compile a kernel gradient at large batches on a CPU
description: >
  Compiling the kernel gradient of this depthwise convolution takes under a second at batch 33 and
  over a minute at batch 130. A strided transposed convolution of the same sizes does the same.
  It shows where XLA compiles for AVX2, and not with AVX-512.
witness:
  backend: jax
  case: {batch: 130, in_channels: 8, groups: depthwise, input: [5, 4], kernel: [3, 2],
         padding: full, layout: NHWC, wrt: [kernel], tags: [slow]}
seen: [jaxlib==0.10.2]
applies:
  - backend: [jax, keras-jax]
    when: {batch: {min: 130}, out_channels: 8, input: [[5, 4]], kernel: [[3, 2]]}
    cpu_without: avx512f
    checks: [grad_kernel]
    verdicts: [timeout]
intermittent: true
