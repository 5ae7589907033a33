title: conv2dTranspose does not refuse a stride of 0
description: >
  With valid padding the cpu backend never returns, and wasm returns zeros of the shape that was
  asked for. Other frameworks raise.
witness:
  backend: tfjs-wasm
  case: {op: conv_transpose, input: [2, 2], kernel: 2, stride: 0, expect: rejected, tags: [slow]}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs*
    when: {op: conv_transpose, stride: {any: 0}}
    checks: [shape, output]
    verdicts: [fail, timeout]
