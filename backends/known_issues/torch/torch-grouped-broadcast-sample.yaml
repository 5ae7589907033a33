title: PyTorch's grouped kernel gradient is wrong for one sample with an unusual batch stride
description: >
  A batch of 1 in channels last has such a stride once it is expanded, or has passed through
  `view_as`, as it does in every module with a full backward hook, such as Opacus's. The fault is in
  PyTorch's own kernel, which float64 always takes. A batch of 2 is right, and so are one group and
  one channel in each group.
witness:
  backend: torch
  case: {dtype: float64, in_channels: 4, out_channels: 14, groups: 2, input: [3, 3], kernel: 3,
         layout: channels_last, memory: {input: broadcast}}
seen: [torch==2.13.0]
when: {op: conv, batch: 1, grouped: true, layout: channels_last, memory: {input: broadcast}}
applies:
  - {backend: [torch, torch-grad-ops, torch-compile], when: {dtype: float64}, checks: [grad_kernel]}
  - {backend: torch-no-onednn, checks: [grad_kernel]}
