title: oneDNN cannot generate a strided 1×1 kernel for a plane of over 2^25 positions
description: >
  With AVX-512 it keeps channels in blocks of 16, and fails once one block of float32 passes 2^31
  bytes: a 5790×5790 input is right, and 5794×5794 is not. oneDNN 3.13 accepts the problem and then
  fails to create the primitive. In PyTorch, the forward pass segfaults. Channels last is right.
witness:
  backend: torch
  case: {in_channels: 32, out_channels: 2, input: [5900, 5900], kernel: 1, stride: 2, wrt: [],
         data: separable, tags: [large, gigabytes]}
seen: [torch==2.13.0, onednn==3.13.4]
applies:
  - backend: [onednn, torch, torch-grad-ops]
    when: {op: conv, rank: 2, kernel: 1, stride: {any: {min: 2}}, dtype: float32,
           layout: {not: channels_last}, input: {any: {min: 5793}}, elements: {min: 536870912}}
    cpu: avx512f
    checks: [shape, output]
    verdicts: [crash, error]
