title: with AMX, PyTorch's backward pass segfaults on a grouped bfloat16 convolution of one pixel
description: >
  It takes channels last, and a dilated kernel whose taps lie in the padding. The witness is right
  with a batch of 2, and with ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16. It was seen on a Xeon with AMX,
  and not on an EPYC with AVX-512 BF16.
witness:
  backend: torch
  case: {dtype: bfloat16, batch: 128, in_channels: 85, out_channels: 85, groups: 17, input: [1, 1],
         kernel: 2, dilation: 3, padding: same, layout: channels_last}
seen: [torch==2.13.0]
applies:
  - backend: [torch, torch-grad-ops]
    when: {op: conv, rank: 2, dtype: bfloat16, layout: channels_last, grouped: true,
           batch: {min: 3}, dilation: {any: {min: 2}}, idle_taps: {any: {min: 1}}}
    cpu: amx_bf16
    checks: [grad_input, grad_kernel]
    verdicts: [crash]
