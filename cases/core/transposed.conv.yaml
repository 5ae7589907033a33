cases:
  - name: output-padding
    tags: [slow]
    description: Output padding holds real values where the crop allows, and belongs at the end.
    op: conv_transpose
    batch: 2
    expand: pairwise
    matrix:
      with_geometry:
        - {input: [5], kernel: 3, stride: 3, output_padding: 2}
        - {input: [4, 5], kernel: 3, stride: 2, output_padding: 1}
        - {input: [4, 5], kernel: [4, 3], stride: [2, 3], output_padding: [0, 2]}
        - {input: [4, 5], kernel: [2, 3], stride: [3, 2], output_padding: [1, 0], dilation: 2}
        - {input: [3, 4, 2], kernel: [2, 3, 3], stride: [2, 1, 3], output_padding: [1, 0, 2]}
      padding: [valid, 1, 2]
      with_channels:
        - {in_channels: 3, out_channels: 2}
        - {in_channels: 4, out_channels: 6, groups: 2}
        - {in_channels: 16, out_channels: 17}
      bias: [false, true]
      layout: [channels_first, channels_last]

  - name: named-cropping
    tags: [slow]
    description: Named padding crops a transposed output, and can extend it if the stride is larger.
    op: conv_transpose
    batch: 2
    in_channels: 3
    out_channels: 2
    bias: true
    expand: pairwise
    matrix:
      padding: [same, same_lower, causal]
      with:
        - {input: [6], kernel: 4}
        - {input: [4, 5], kernel: [3, 4], stride: 2}
        - {input: [4, 3], kernel: [2, 1], stride: 3}
        - {input: [2, 4, 3], kernel: [3, 2, 5], stride: [2, 1, 2]}
      layout: [native, channels_last]

  - name: uneven-cropping
    description: The two ends of a crop swapped, or a crop taken to be smaller than the kernel.
    op: conv_transpose
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [7, 8]
    kernel: [3, 2]
    matrix:
      padding: [[[0, 1], [2, 0]], [[2, 1], [1, 0]], [3, 4]]
      stride: [1, [2, 3]]

  - name: gaps
    description: With the stride beyond the kernel, some outputs hold the bias alone.
    tags: [slow]
    op: conv_transpose
    batch: 2
    in_channels: 3
    out_channels: 4
    bias: true
    matrix:
      with:
        - {input: [4], kernel: 2, stride: 5}
        - {input: [3, 4], kernel: [2, 3], stride: 4}
        - {input: [1, 1], kernel: [4, 3], stride: 2}
      layout: [native, channels_last]

  - name: output-padding-beyond-the-stride
    description: A framework may refuse this, but must not return something else.
    op: conv_transpose
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [4, 5]
    kernel: [3, 2]
    padding: 1
    expect: rejected_or_correct
    matrix:
      with:
        - {stride: 1, dilation: 2, output_padding: 1}
        - {stride: 2, output_padding: [2, 3]}
        - {stride: 2, dilation: [4, 3], output_padding: [3, 2]}
