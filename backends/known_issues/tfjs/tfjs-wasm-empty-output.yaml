title: on wasm, an empty output gives gradients from stale memory, or damages the heap
description: >
  A kernel that has nothing to add up leaves its result unwritten. tf.zeros([0, 2]).sum(0), which
  is the bias gradient of an empty batch, gave 3.6e-41 twice where [0, 0] is right. A kernel that
  is far larger than the input gives a tensor with negative sizes, and later calls may then raise
  "memory access out of bounds". What shows depends on what the heap held before.
witness:
  backend: tfjs-wasm
  case: {out_channels: 2, input: [2, 2], kernel: 3, bias: true}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs-wasm
    when: &empty [{batch: 0}, {output: {any: {max: 0}}}]
    checks: [grad_input, grad_kernel, grad_bias, repeatable, non_finite]
  - {backend: tfjs-wasm, when: *empty, verdicts: [error], message: memory access out of bounds}
  - {backend: tfjs-wasm, when: *empty, verdicts: [crash]}
  - backend: tfjs-wasm
    when: {output: {any: {max: -1}}}
    checks: [shape, output]
    verdicts: [fail, error]
intermittent: true
