title: PyTorch's meta device refuses an empty output that execution computes
url: https://github.com/pytorch/pytorch/issues/195590
description: >
  A transposed convolution whose padding crops the output to a size of 0 runs, but the meta
  function raises, so the same call cannot be compiled or exported.
witness:
  backend: torch
  case: {op: conv_transpose, batch: 2, in_channels: 3, out_channels: 2, input: [2, 2], kernel: 3,
         padding: 2}
seen: [torch==2.10.0, torch==2.13.0]
device: any
applies:
  - backend: [torch, torch-no-onednn, "torch-compile*"]
    when: {op: conv_transpose, output: {any: 0}}
    checks: [shape]
    message: but static inference refuses it
