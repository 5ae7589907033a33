title: on wasm, the kernel gradient of a strided conv3d is wrong
description: >
  With a stride above 1, Conv3DBackpropFilterV2 leaves out terms. For the input [1, 2, 3] along the
  width, a single weight and stride 2, the gradient of the output's sum comes as 0. The cpu backend
  gives 1 + 3.
witness: {backend: tfjs-wasm, case: {input: [1, 1, 3], kernel: 1, stride: 2, wrt: [kernel]}}
seen: [tfjs==4.22.0]
applies:
  - {backend: tfjs-wasm, when: {op: conv, rank: 3, stride: {any: {min: 2}}}, checks: [grad_kernel]}
