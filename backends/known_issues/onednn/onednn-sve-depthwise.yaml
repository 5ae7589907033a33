title: with SVE, oneDNN gets the kernel gradient of a strided depthwise convolution wrong
url: https://github.com/uxlfoundation/oneDNN/issues/4124
description: >
  With vectors of 256 or 512 bits, dw is wrong for a padded float32 depthwise
  convolution with a stride along the height, such as MobileNetV2's downsampling layers. The output
  and dx are right. Channels last avoids it, and torch 2.6.0 does not have it.
witness:
  backend: torch
  processor: arm-sve256
  right_on: arm-neon
  case: {in_channels: 16, groups: depthwise, input: [6, 6], kernel: 3, stride: 2, padding: 1}
seen: [torch==2.7.0, torch==2.10.0]
when: {op: conv, rank: 2, dtype: float32, depthwise: true, stride: {any: {min: 2}},
       padding: {any: {min: 1}}, layout: {not: channels_last}}
applies:
  - {backend: [torch, torch-grad-ops], cpu: sve256, checks: [grad_kernel]}
  - {backend: [torch, torch-grad-ops], cpu: sve512, checks: [grad_kernel]}
