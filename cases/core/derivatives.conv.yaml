cases:
  - name: some-gradients-only
    tags: [slow]
    description: A backward pass that is right only when every gradient is asked for.
    batch: 2
    in_channels: 4
    out_channels: 8
    bias: true
    expand: pairwise
    matrix:
      wrt: [[input], [kernel], [bias], [input, bias], [kernel, bias], [input, kernel]]
      with:
        - {input: [6, 7], kernel: [3, 2], padding: 1}
        - {input: [9], kernel: 3, stride: 2, groups: 4}
        - {input: [4, 3, 5], kernel: [2, 1, 2]}
      op: [conv, conv_transpose]
      layout: [native, channels_last]
      dtype: [float32, float64]

  - name: forward-only
    description: With no gradient wanted, a framework may choose an inference kernel.
    tags: [sample]
    batch: 2
    in_channels: 16
    out_channels: 8
    input: [6, 7]
    kernel: 3
    bias: true
    wrt: []
    matrix:
      op: [conv, conv_transpose]

  - name: beyond-the-first-gradient
    tags: [slow]
    description: Second-order and forward-mode rules swap stride with dilation and must crop the rest.
    batch: 2
    checks: [shape, output, grad_input, grad_kernel, grad_bias, forward_mode, second_order]
    expand: pairwise
    matrix:
      with_geometry:
        - {input: [10], kernel: 3, stride: 2, padding: 1}
        - {input: [6, 5], kernel: [3, 2]}
        - {input: [8, 9], kernel: [3, 2], stride: [2, 3], padding: same}
        - {input: [9, 8], kernel: [2, 3], stride: [2, 1], dilation: [3, 2], padding: [1, 2]}
        - {input: [4, 6, 5], kernel: [2, 3, 1], stride: [1, 2, 2]}
      with_channels:
        - {in_channels: 3, out_channels: 4}
        - {in_channels: 4, out_channels: 6, groups: 2}
        - {in_channels: 3, out_channels: 6, groups: depthwise}
      op: [conv, conv_transpose]
      bias: [true, false]
      layout: [native, channels_last]

  - name: partial-tangents
    description: A missing tangent is a zero, which derivative rules treat in a branch of its own.
    tags: [slow]
    batch: 2
    in_channels: 3
    out_channels: 4
    input: [6, 7]
    kernel: [3, 2]
    bias: true
    checks: [forward_mode, second_order]
    matrix:
      with:
        - {wrt: [input], stride: 2}
        - {wrt: [kernel], op: conv_transpose, stride: 2, output_padding: 1}
        - {wrt: [kernel]}
        - {wrt: [bias]}
        - {padding: 1, padding_mode: reflect}
        - {dtype: bfloat16}

  - name: same-bits-twice
    tags: [slow]
    description: Partial sums combined in whatever order the threads finish.
    batch: 8
    in_channels: 8
    out_channels: 16
    bias: true
    checks: [output, grad_input, grad_kernel, grad_bias, repeatable]
    matrix:
      with:
        - {input: [24, 20], kernel: 3, padding: same}
        - {input: [24, 20], kernel: 3, groups: depthwise}
        - {input: [9, 12], kernel: 4, stride: 2, op: conv_transpose}
        - {input: [6, 8, 7], kernel: 2}
