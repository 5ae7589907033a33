title: conv2dTranspose reads past its input when asked for a larger output than the stride gives
description: >
  conv2dTranspose takes the output's shape, and accepts one that no convolution maps to its input.
  It then works out the input's size from that shape, and reads elements that do not exist. The
  single value 2 with the single weight 3, stride 1 and valid padding, to the shape [1, 1, 2, 1],
  gives [6, NaN] on the cpu backend, and 6 and whatever lies in memory on wasm. It should give
  [6, 0], or raise.
witness:
  backend: tfjs
  case: {op: conv_transpose, input: [1, 1], kernel: 1, output_padding: [0, 1]}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs*
    when: &beyond
      - {op: conv_transpose, any_axis: {stride: 1, output_padding: {min: 1}}}
      - {op: conv_transpose, any_axis: {stride: {max: 2}, output_padding: {min: 2}}}
      - {op: conv_transpose, any_axis: {stride: {max: 3}, output_padding: {min: 3}}}
    checks: [output, non_finite, repeatable]
  - {backend: tfjs-wasm, when: *beyond, verdicts: [error], message: memory access out of bounds}
