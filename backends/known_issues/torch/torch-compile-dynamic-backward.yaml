title: with dynamic shapes, a compiled backward pass raises on the second spatial size
description: >
  The forward pass stays dynamic, but Inductor fixes the input's strides when it compiles the
  backward pass, and no guard says so. After one training step on a 14×6 input, one on 11×6 ends in
  "expected size 2==2, stride 198==252 at dim=0". Inductor's cache on disk carries the fault into
  later processes, where even the first call raises.
witness:
  backend: torch-compile-dynamic
  case: {in_channels: 3, out_channels: 5, input: [11, 6], kernel: 3, padding: 1}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile-dynamic
    when: {rank: 2, batch: 1}
    checks: [grad_input, grad_kernel, grad_bias]
    verdicts: [error]
    message: "Error in op: input"
