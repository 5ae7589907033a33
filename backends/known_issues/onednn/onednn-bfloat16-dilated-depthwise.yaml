title: the kernel gradient of a dilated depthwise convolution in bfloat16 is wrong, or segfaults
description: >
  It takes channels last, a dilation of the height, a stride of 1, and rows of some 30 positions.
  float32 and channels first are right. It was seen on an EPYC with AVX-512 BF16.
witness:
  backend: torch
  case: {dtype: bfloat16, in_channels: 2, groups: depthwise, input: [40, 40], kernel: 3, dilation: 2,
         layout: channels_last}
seen: [torch==2.13.0, onednn==3.13.4]
when: {op: conv, rank: 2, depthwise: true, stride: 1, dilation: {any: {min: 2}},
       output: {any: {min: 17}}, layout: channels_last}
applies:
  - backend: [torch, torch-grad-ops, "torch-compile*", keras-torch, onednn]
    when: [{dtype: bfloat16}, {autocast: bfloat16}]
    cpu: avx512_bf16
    checks: [grad_kernel, bounds]
    verdicts: [fail, crash]
