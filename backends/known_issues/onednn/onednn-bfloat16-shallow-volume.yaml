title: oneDNN leaves bfloat16 results unwritten where a 3-D kernel is deeper than the volume
description: >
  With padding, an input of 2×2×2 and a kernel of 3×3×3 give a kernel gradient that is in part
  whatever lay in memory. With one input channel in each group, the output is affected too. A volume
  as deep as the kernel is right, and so is float32. It was seen on an EPYC with AVX-512 BF16.
witness:
  backend: torch
  case: {dtype: bfloat16, in_channels: 18, out_channels: 18, input: [2, 3, 3], kernel: 3, padding: 1}
seen: [torch==2.13.0, tensorflow==2.22.0, onednn==3.13.4]
when: {rank: 3, depth_excess: {max: -1}}
applies:
  - backend: &all [torch, torch-grad-ops, "torch-compile*", keras-torch, "*tensorflow-onednn",
                   onednn]
    when: [{dtype: bfloat16}, {autocast: bfloat16}]
    cpu: avx512_bf16
    checks: [grad_kernel, grad_bias, second_order, per_sample, ensemble]
  - backend: *all
    when: {dtype: bfloat16, op: conv, in_channels_per_group: 1}
    cpu: avx512_bf16
    checks: [output, forward_mode]
    message: left unwritten
  - backend: *all
    when: {dtype: bfloat16, op: conv_transpose, out_channels_per_group: 1}
    cpu: avx512_bf16
    checks: [grad_input]
    message: left unwritten
