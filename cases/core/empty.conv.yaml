cases:
  - name: kernel-too-large
    description: There is no output, so a framework must raise or return an empty one.
    batch: 2
    in_channels: 2
    out_channels: 3
    matrix:
      with:
        - {input: [3], kernel: 4}
        - {input: [3], kernel: 7}
        - {input: [2, 5], kernel: [3, 2]}
        - {input: [4, 2], kernel: [2, 6], bias: true}
        - {input: [3, 4], kernel: [6, 7], padding: 1, layout: channels_last}
        - {input: [4, 6], kernel: 3, dilation: [2, 1]}
        - {input: [2, 4, 3], kernel: [3, 2, 2]}
        - {input: [3, 2, 4], kernel: [2, 5, 2]}

  - name: too-large-with-a-stride
    description: Division that rounds towards zero turns a size of 0 into 1.
    batch: 2
    in_channels: 2
    out_channels: 3
    matrix:
      with:
        - {input: [3], kernel: 4, stride: 2}
        - {input: [2, 7], kernel: [3, 2], stride: 2}
        - {input: [5, 3], kernel: [2, 5], stride: 3, dtype: float64}
        - {input: [4, 6], kernel: 3, dilation: [2, 1], stride: 3}
        - {input: [4, 2, 5], kernel: [2, 3, 2], stride: 2}

  - name: cropped-to-nothing
    description: A transposed output can be cropped away altogether.
    tags: [sample]
    op: conv_transpose
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [1, 4]
    kernel: [2, 3]
    matrix:
      padding: [[1, 0], [2, 1]]

  - name: cropped-beyond-nothing
    description: A negative size must not be used, least of all as a factor beside another one.
    op: conv_transpose
    batch: 2
    in_channels: 2
    out_channels: 3
    kernel: 2
    matrix:
      with:
        - {input: [2], padding: 3}
        - {input: [2, 3], padding: 3}
        - {input: [2, 3, 2], padding: [3, 0, 0]}
        - {input: [2, 3, 2], padding: [3, 3, 0]}
        - {input: [2, 3, 2], padding: 3}

  - name: empty-batch
    description: With no samples, dw and db must be zeros and not uninitialised memory.
    batch: 0
    bias: true
    expand: pairwise
    matrix:
      with_geometry:
        - {input: [6], kernel: 3}
        - {input: [5, 6], kernel: [3, 2], stride: 2}
        - {input: [3, 5, 4], kernel: 2}
      with_channels:
        - {in_channels: 3, out_channels: 4}
        - {in_channels: 4, groups: depthwise}
      op: [conv, conv_transpose]
      layout: [channels_first, channels_last]
