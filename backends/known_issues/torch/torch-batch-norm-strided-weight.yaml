title: in channels last, the backward pass of PyTorch's batch_norm takes its weight for a dense one
description: >
  With running statistics and a weight that is every second element of [2, 7, 3, 7], the input
  gradient is not scaled by 2 and 3. Channels first is right, but for an output of one position,
  which counts as both layouts. A dense weight is right.
witness:
  backend: torch
  case: {batch: 2, in_channels: 2, out_channels: 2, input: [3, 3], kernel: 1, batch_norm: true,
         layout: channels_last, memory: {norm: transposed}}
seen: [torch==2.10.0, torch==2.13.0]
when: {batch_norm: true, memory: {norm: [transposed, sliced]}}
applies:
  - backend: [torch, torch-no-onednn]
    when: [{layout: channels_last}, {positions: 1}]
    checks: [grad_input, grad_kernel, grad_bias]
