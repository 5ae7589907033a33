cases:
  - name: views
    tags: [slow]
    description: A kernel that takes a strided view for contiguous memory.
    batch: 3
    bias: true
    expand: pairwise
    matrix:
      memory:
        - {input: sliced}
        - {input: transposed}
        - {input: broadcast}
        - {kernel: sliced}
        - {kernel: transposed}
        - {kernel: broadcast}
        - {cotangent: sliced}
        - {cotangent: transposed}
        - {cotangent: broadcast}
      with:
        - {in_channels: 4, out_channels: 6, input: [9], kernel: 3, groups: 2}
        - {in_channels: 16, out_channels: 8, input: [6, 7], kernel: [3, 2], padding: 1}
        - {in_channels: 2, out_channels: 3, input: [4, 6, 5], kernel: [2, 2, 3], stride: [1, 2, 1]}
      op: [conv, conv_transpose]
      layout: [channels_first, channels_last]
      dtype: [float32, float64]

  - name: views-on-fast-paths
    description: The 1x1 and depthwise shortcuts skip the copy that the general path makes.
    tags: [sample]
    batch: 2
    in_channels: 8
    input: [5, 6]
    matrix:
      memory:
        - {input: sliced, kernel: transposed, cotangent: broadcast}
        - {input: transposed, kernel: sliced, cotangent: transposed}
        - {input: broadcast, cotangent: sliced}
      with: [{kernel: 1, out_channels: 16}, {kernel: 3, groups: depthwise}]

  - name: offsets
    tags: [slow]
    description: A kernel that starts from the storage and not the view, or needs wide alignment.
    batch: 2
    in_channels: 8
    out_channels: 4
    bias: true
    matrix:
      memory:
        - {input: offset}
        - {kernel: offset, bias: offset}
        - {cotangent: offset}
        - {input: channel_slice}
        - {kernel: channel_slice, bias: channel_slice}
        - {cotangent: channel_slice}
      with:
        - {input: [6, 8], kernel: 3, padding: 1}
        - {input: [7, 5], kernel: [2, 3], dtype: bfloat16, layout: channels_last}

  - name: offsets-on-other-paths
    tags: [slow]
    description: The same for every operand at once, on the paths that have kernels of their own.
    batch: 2
    in_channels: 8
    out_channels: 8
    matrix:
      memory:
        - {input: offset, kernel: offset, cotangent: offset}
        - {input: channel_slice, kernel: channel_slice, cotangent: channel_slice}
      with:
        - {input: [4, 8], kernel: 1}
        - {input: [5, 8], kernel: 3, groups: depthwise, layout: channels_last}
        - {input: [8], kernel: 3, stride: 2, op: conv_transpose}
        - {input: [3, 4, 4], kernel: 2, groups: 2, dtype: float16}

  - name: ambiguous-strides
    description: Where two axes have size 1, the strides do not tell which memory format is meant.
    source: https://github.com/pytorch/pytorch/issues/82060
    batch: 2
    in_channels: 3
    out_channels: 4
    input: [5, 6]
    kernel: [3, 2]
    matrix:
      with_sizes:
        - {batch: 1, in_channels: 1}
        - {batch: 1, out_channels: 1}
        - {in_channels: 1, out_channels: 1}
        - {input: [1, 1], kernel: 1}
        - {batch: 1, kernel: 1}
        - {batch: 1, input: [1, 6], kernel: [1, 2]}
        - {in_channels: 1, input: [5, 1], kernel: [3, 1]}
        - {out_channels: 1, input: [1, 6], kernel: [1, 2]}
      with_formats:
        - {layout: channels_last, kernel_layout: OIHW}
        - {layout: channels_first, kernel_layout: OHWI}
