# No other case has the sizes of one of these, so its neighbour is the first call with its key.
# Most share their neighbour, which a compiler then has to compile only once.
anchors:
  - &base {batch: 2, in_channels: 3, out_channels: 5, input: [13, 7], kernel: 3, bias: true}

cases:
  - <<: *base
    name: after-other-sizes
    description: A cached plan whose key lacks a size, or scratch space sized by an earlier call.
    matrix:
      with:
        - {batch: 3, after: {batch: 2}}
        - {batch: 1, after: {batch: 2}}
        - {in_channels: 7, after: {in_channels: 3}}
        - {in_channels: 2, after: {in_channels: 3}, input: [18, 10], dtype: bfloat16}
        - {out_channels: 9, after: {out_channels: 5}, input: [18, 10], dtype: bfloat16}
        - {out_channels: 2, after: {out_channels: 5}}
        - {input: [19, 6], after: {input: [14, 6]}, padding: 1}
        - {input: [11, 6], after: {input: [14, 6]}, padding: 1}
        - {input: [13, 11], after: {input: [13, 7]}}
        - {input: [14, 4], after: {input: [14, 6]}, padding: 1}
        - {input: [7, 13], after: {input: [13, 7]}}
        - {kernel: 5, after: {kernel: 3}}
        - {input: [15, 6], padding: same, after: {kernel: 5}}
        - {input: [15, 7], kernel: [3, 2], after: {kernel: [2, 3]}}

  - <<: *base
    name: after-other-arguments
    description: A cached plan whose key has the operands' shapes and lacks one argument.
    matrix:
      with:
        - {input: [17, 5], after: {stride: 2}}
        - {stride: 2, after: {stride: 1}}
        - {input: [17, 7], after: {dilation: 2}}
        - {dilation: 2, after: {dilation: 1}}
        - {input: [14, 6], after: {padding: 1}}
        - {padding: 1, after: {padding: 0}}
        - {input: [18, 6], stride: 2, padding: same, after: {padding: 1}}
        - {input: [18, 7], after: {bias: false}}
        - {bias: false, after: {bias: true}}
        - {input: [18, 10], after: {dtype: bfloat16}}
        - {dtype: bfloat16, after: {dtype: float32}}
        - {layout: channels_last, after: {layout: channels_first}}
        - {input: [19, 7], after: {memory: {input: transposed, cotangent: sliced}}}
        - {input: [19, 8], after: {wrt: [input]}}
        - {input: [19, 9], padding: 1, after: {padding_mode: reflect}}
        - {input: [20, 5], in_channels: 5, after: {op: conv_transpose}}
        - {input: [20, 6], in_channels: 4, out_channels: 6, after: {groups: 2}}
        - {input: [5, 13], op: conv_transpose, stride: 2, after: {output_padding: 1}}
        - {input: [5, 14], op: conv_transpose, stride: 2, after: {stride: 3}}
        - {input: [23], stride: 2, after: {stride: 3}}
        - {input: [4, 7, 5], after: {input: [6, 7, 5]}, padding: same}

  - <<: *base
    name: after-other-data
    description: Packed weights that are kept by shape, or a NaN that stays behind in scratch space.
    matrix:
      with:
        - {input: [21, 5], after: {seed: 1}}
        - {input: [21, 6], padding: same, after: {checks: [non_finite]}}

  - <<: *base
    name: reuse
    description: A shared workspace, a stale packed kernel, or a path that only inference takes.
    checks: [shape, output, grad_input, grad_kernel, grad_bias, reuse]
    matrix:
      with:
        - {input: [10, 7], padding: 1}
        - {input: [12, 9], stride: 2, padding: 1, layout: channels_last}
        - {input: [5, 6], op: conv_transpose, stride: 2}
