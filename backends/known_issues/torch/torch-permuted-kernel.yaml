title: PyTorch refuses its own gradient buffer for a permuted kernel with one output channel
description: >
  Keras passes its HWIO kernel as a permuted view, which with one output channel passes for
  channels last, and the backward pass raises "grad_weight must be contiguous". It does not show
  where PyTorch hands the call to oneDNN, which depends on size and processor.
witness: {backend: keras-torch, case: {in_channels: 3, input: [1, 2], kernel: [1, 2]}}
seen: [torch==2.13.0]
applies:
  - backend: keras-torch
    when: {op: conv, out_channels: 1, in_channels: {min: 2}}
    checks: [grad_kernel, second_order]
    verdicts: [error]
    message: grad_weight must be contiguous
  # In a transposed convolution, the input's channels take that part.
  - backend: keras-torch
    when: {op: conv_transpose, in_channels: 1, out_channels: {min: 2}}
    checks: [grad_kernel]
    verdicts: [error]
    message: grad_weight needs to be contiguous
  - backend: [torch, torch-no-onednn]
    when: {op: conv_transpose, in_channels: 1, out_channels: {min: 2},
           memory: {kernel: [transposed, broadcast]}}
    checks: [grad_kernel]
    verdicts: [error]
    message: grad_weight needs to be contiguous
  - backend: torch-no-onednn
    when: {op: conv, grouped: true, out_channels_per_group: 1, memory: {kernel: transposed}}
    checks: [grad_kernel]
    verdicts: [error]
    message: grad_weight must be contiguous
  - backend: [torch, torch-no-onednn]
    when: {op: conv, out_channels: 1, in_channels: {min: 2},
           memory: {kernel: [transposed, broadcast]}}
    checks: [grad_kernel, per_sample]
    verdicts: [error]
    message: grad_weight must be contiguous
  - backend: [torch, torch-no-onednn]
    when: {op: conv, out_channels: 1, in_channels: {min: 2}, kernel_layout: [OWI, OHWI]}
    checks: [per_sample]
    verdicts: [error]
    message: grad_weight must be contiguous
