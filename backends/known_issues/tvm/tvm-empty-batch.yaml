title: for an empty batch, TVM leaves the kernel and bias gradients unwritten, or fails to build them
description: >
  dw and db are uninitialised memory. With groups the Gradient pass fails an internal check
  instead.
witness:
  backend: tvm
  case: {batch: 0, in_channels: 3, out_channels: 40, input: [5, 6], kernel: [3, 2], bias: true}
seen: [apache-tvm==0.27.0.post1]
applies:
  - backend: tvm
    when: {batch: 0, op: conv, rank: 2}
    checks: [grad_kernel, grad_bias, repeatable]
  - backend: tvm
    when: {batch: 0, op: conv, rank: 2, groups: {min: 2}, wrt: {any: kernel}}
    checks: [grad_input, grad_kernel, grad_bias, repeatable, non_finite]
    verdicts: [error]
    message: The type is not populated
intermittent: true
