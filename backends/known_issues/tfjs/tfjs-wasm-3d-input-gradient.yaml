title: on wasm, conv3dTranspose and the input gradient of conv3d are wrong when there is any depth
description: >
  Both run the kernel Conv3DBackpropInputV2, whose values are wrong once the depth is more than 1.
  conv3dTranspose of [1, 2] along the depth, with the single weight 1, gives [1, 0]. Along the
  width, or on the cpu backend, it gives [1, 2].
witness:
  backend: tfjs-wasm
  case: {op: conv_transpose, input: [2, 1, 1], kernel: 1}
seen: [tfjs==4.22.0]
applies:
  - {backend: tfjs-wasm, when: {op: conv, rank: 3}, checks: [grad_input, non_finite, repeatable]}
  - backend: tfjs-wasm
    when: {op: conv_transpose, rank: 3}
    checks: [output, non_finite, repeatable]
