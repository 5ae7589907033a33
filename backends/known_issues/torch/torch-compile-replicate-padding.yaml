title: the input gradient of replicate padding has other strides than Inductor asserts
description: >
  With several input channels in 2-D, the compiled backward pass fails its own assertion on the
  result of replication_pad2d_backward.
witness:
  backend: torch-compile
  case: {batch: 2, in_channels: 2, out_channels: 4, input: [5, 6], kernel: 3, padding: 1,
         padding_mode: replicate}
seen: [torch==2.13.0]
applies:
  - backend: [torch-compile, torch-compile-dynamic]
    when: {padding_mode: replicate, rank: 2}
    checks: [grad_input]
    verdicts: [error]
    message: replication_pad2d_backward
