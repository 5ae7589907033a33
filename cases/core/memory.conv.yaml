cases:
  - name: views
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
