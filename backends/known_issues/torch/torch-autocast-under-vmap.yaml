title: under torch.vmap, autocast leaves a convolution in float32
url: https://github.com/pytorch/pytorch/issues/192617
description: >
  Under CPU autocast a convolution returns the 16-bit dtype. Under torch.vmap the same call returns
  float32, whether the input or the kernel is mapped. Inside torch.func.vjp it is cast again, so a
  value and its gradient come from different arithmetic.
witness:
  backend: torch
  case: {in_channels: 2, out_channels: 2, input: [5, 5], kernel: 3, autocast: bfloat16,
         checks: [output, per_sample], tags: [opt-in]}
seen: [torch==2.10.0, torch==2.13.0]
applies:
  - backend: [torch, torch-no-onednn]
    when: {autocast: [float16, bfloat16]}
    checks: [per_sample, ensemble]
    message: under autocast the output is torch.float32
