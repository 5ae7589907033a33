title: oneDNN's input gradient crashes, stalls or fails under a stride of tens of thousands
description: >
  It concerns the last axis in float32. In PyTorch with AVX2, a batch of 2 with one channel, an
  input of 1, a kernel of 1 and a stride of 49,152 ends in a segfault, where the gradient of ones
  is [1, 1]. A stride of 32,768 takes 3 s. A transposed convolution meets it in its forward pass.
  TensorFlow with oneDNN takes 30 s for one channel, and cannot create the primitive for two.
  Without AVX-512, a stride of 2³¹ − 1 ends its 3-D forward pass in that way too, and 2²⁶ does not.
  oneDNN itself, and PyTorch 2.16, ask for a scratchpad that no memory holds.
witness:
  backend: torch
  case: {batch: 2, in_channels: 2, out_channels: 2, input: [3], kernel: 2, stride: 1000000}
seen: [torch==2.13.0, tensorflow==2.22.0, onednn==3.13.4]
applies:
  - backend: [onednn, torch, torch-grad-ops, torch-compile, torch-compile-dynamic, keras-torch]
    when: {op: conv, dtype: float32, batch: {min: 2}, last_stride: {min: 32769}}
    cpu: avx2
    checks: [grad_input, grad_kernel]
    verdicts: [crash, timeout]
  - backend: [onednn, "*tensorflow-onednn"]
    when: {op: conv, dtype: float32, last_stride: {min: 32769}}
    cpu: avx2
    checks: [grad_input, grad_kernel]
    verdicts: [error]
    message: could not create a primitive
  - backend: "*tensorflow-onednn"
    when: {op: conv, dtype: float32, last_stride: {min: 32769}}
    cpu: avx2
    checks: [grad_input, grad_kernel]
    verdicts: [timeout]
  - {backend: onednn, when: {op: conv, dtype: float32, last_stride: {min: 32769}}, cpu: avx2,
     checks: [grad_input], verdicts: [error], message: no room for the scratchpad}
  - {backend: torch, when: {op: conv, dtype: float32, last_stride: {min: 32769}}, cpu: avx2,
     checks: [grad_input], verdicts: [error], message: can't allocate memory}
  - backend: [torch, keras-torch]
    when: {op: conv_transpose, dtype: float32, batch: {min: 2}, last_stride: {min: 32769}}
    cpu: avx2
    checks: [shape, output]
    verdicts: [crash, timeout]
  - {backend: "*tensorflow-onednn", cpu: avx2, cpu_without: avx512f,
     when: {op: conv, rank: 3, dtype: float32, last_stride: {min: 67108865}},
     checks: [shape, output], verdicts: [error], message: could not create a primitive}
