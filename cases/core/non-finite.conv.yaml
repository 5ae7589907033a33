anchors:
  - &checks [output, grad_input, grad_kernel, grad_bias, non_finite]

cases:
  - name: nan-travels
    description: A NaN that is dropped by a comparison, or leaks into another sample through a mask.
    tags: [sample]
    batch: 3
    in_channels: 3
    out_channels: 4
    bias: true
    checks: *checks
    matrix:
      dtype: [float32, bfloat16]
      with:
        - {input: [6, 5], kernel: 3, padding: same}
        - {input: [7, 9], kernel: [3, 2], stride: 2}
        - {input: [4, 5], kernel: 1, in_channels: 17, layout: channels_last}

  - name: nan-on-other-paths
    tags: [slow]
    description: The same on the paths that have kernels of their own.
    batch: 2
    in_channels: 4
    out_channels: 4
    checks: *checks
    matrix:
      with:
        - {input: [9], kernel: 3, padding: same}
        - {input: [4, 3, 5], kernel: 2}
        - {input: [7, 8], kernel: 2, dilation: 2, padding: 1}
        - {input: [6, 5], kernel: 3, groups: depthwise, padding: 1}
        - {input: [5, 6], kernel: 2, groups: 2, dtype: float16}
        - {input: [4, 5], kernel: 3, stride: 2, op: conv_transpose}
        - {input: [5, 6], kernel: 3, padding: 1, padding_mode: reflect, dtype: float64}
