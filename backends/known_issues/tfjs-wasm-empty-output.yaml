title: on wasm, the gradients of an empty output are whatever lay in memory
description: >
  A kernel that has nothing to add up leaves its result unwritten. tf.zeros([0, 2]).sum(0), which
  is the bias gradient of an empty batch, gave 3.6e-41 twice where [0, 0] is right. What shows
  depends on what the heap held before.
witness:
  backend: tfjs-wasm
  case: {out_channels: 2, input: [2, 2], kernel: 3, bias: true}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs-wasm
    when: [{batch: 0}, {output: {any: {max: 0}}}]
    checks: [grad_input, grad_kernel, grad_bias]
intermittent: true
