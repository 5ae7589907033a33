title: on wasm, same padding gives zeros where the stride leaves some of the input unread
description: >
  conv2d and depthwiseConv2d return all zeros when the padding is same and the windows end before
  the input does. 1 to 10 with the kernel [1, 1] and stride 5 gives [0, 0], where the cpu backend
  gives [3, 13]. The input gradient of conv2dTranspose is such a convolution, and is zero too.
witness:
  backend: tfjs-wasm
  case: {input: [10], kernel: 2, stride: 5, padding: same}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs-wasm
    when: {op: conv, rank: [1, 2], padding: same, slack: {any: {min: 1}}}
    checks: [output]
  - backend: tfjs-wasm
    when: {op: conv_transpose, rank: 2, padding: same, slack: {any: {min: 1}}}
    checks: [grad_input]
