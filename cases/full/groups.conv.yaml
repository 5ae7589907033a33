cases:
  - name: grouped
    tags: [slow]
    description: A group's offset computed from the wrong channel count, or blocks that span groups.
    batch: 2
    expand: pairwise
    matrix:
      with_channels:
        - {in_channels: 4, out_channels: 6, groups: 2}
        - {in_channels: 9, out_channels: 3, groups: 3}
        - {in_channels: 8, out_channels: 64, groups: 4}
        - {in_channels: 34, out_channels: 18, groups: 2}
        - {in_channels: 64, out_channels: 64, groups: 16}
      with_geometry:
        - {input: [9], kernel: 3, stride: 2}
        - {input: [6, 7], kernel: 3, padding: 1}
        - {input: [8, 7], kernel: [3, 2], stride: 2, padding: [1, 0]}
        - {input: [4, 5, 6], kernel: [2, 3, 2], dilation: [2, 1, 1]}
      op: [conv, conv_transpose]
      layout: [channels_first, channels_last]
      bias: [false, true]
      dtype: [float32, float64]

  - name: depthwise
    tags: [slow]
    description: Depthwise has kernels of its own for each size and stride, vectorised over channels.
    groups: depthwise
    expand: pairwise
    matrix:
      with_channels:
        - {in_channels: 3}
        - {in_channels: 24}
        - {in_channels: 33}
        - {in_channels: 4, out_channels: 12}
        - {in_channels: 17, out_channels: 34}
      with_geometry:
        - {kernel: 3, padding: 1}
        - {kernel: 3, stride: 2, padding: 1}
        - {kernel: 5, stride: 2, padding: same}
        - {kernel: [3, 2], dilation: 2}
        - {kernel: 7, padding: 3}
      input: [[8, 10], [9, 7]]
      batch: [1, 3]
      layout: [native, channels_last]
      bias: [false, true]

  - name: depthwise-elsewhere
    tags: [slow]
    description: Depthwise outside its usual shape falls to paths that are rarely run.
    batch: 2
    in_channels: 8
    groups: depthwise
    expand: pairwise
    matrix:
      with:
        - {input: [13], kernel: 4, padding: causal}
        - {input: [12], kernel: 3, stride: 2, padding: 1}
        - {input: [7, 9], kernel: [2, 3], stride: [2, 1]}
        - {input: [6, 5], kernel: 1}
        - {input: [6, 5], kernel: 3, padding: [4, 3]}
        - {input: [4, 6, 5], kernel: 3, stride: [1, 2, 2], padding: 1}
      op: [conv, conv_transpose]
      out_channels: [8, 16]
      layout: [native, channels_last]
