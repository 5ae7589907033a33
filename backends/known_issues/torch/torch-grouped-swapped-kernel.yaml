title: PyTorch's grouped convolution is wrong for a 1×k kernel whose last two axes were swapped
description: >
  It takes channels last, and a kernel that is a view, as `w.permute(0, 3, 2, 1)` gives. One group,
  a square kernel and a dense copy of the same kernel are right. It shows in float32 and bfloat16.
witness:
  backend: torch
  case: {batch: 2, in_channels: 8, out_channels: 2, groups: 2, input: [4, 6], kernel: [1, 3],
         layout: channels_last, memory: {kernel: transposed}}
seen: [torch==2.13.0]
applies:
  - backend: [torch, torch-grad-ops, torch-compile, torch-compile-dynamic]
    when: {op: conv, rank: 2, grouped: true, kernel: {any: 1}, taps: {min: 2},
           layout: channels_last, memory: {kernel: transposed}, dtype: {not: float64}}
    checks: [output, grad_input]
