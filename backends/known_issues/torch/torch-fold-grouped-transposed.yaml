title: PyTorch cannot fold a batch norm into a grouped transposed convolution
url: https://github.com/pytorch/pytorch/issues/180995
description: >
  fuse_conv_bn_eval scales the kernel's second axis by a vector with one value for each output
  channel, but with groups that axis holds only one group's channels. It raises, or, where a group
  has one output channel, makes a kernel of the wrong shape that the convolution then refuses.
  Inductor's optional folding pass makes the same mistake.
witness:
  backend: torch
  case: {op: conv_transpose, in_channels: 4, out_channels: 4, groups: 2, input: [5, 5], kernel: 3,
         batch_norm: true}
seen: [torch==2.10.0, torch==2.13.0]
device: any
applies:
  - backend: [torch, torch-no-onednn]
    when: {op: conv_transpose, groups: {min: 2}, batch_norm: true}
    checks: [shape, output]
    verdicts: [error]
    message: with fuse_conv_bn_eval
  - backend: torch-compile
    when: {op: conv_transpose, groups: {min: 2}, batch_norm: true}
    checks: [shape, output]
    verdicts: [error]
    message: with efficient_conv_bn_eval_fx_passes
