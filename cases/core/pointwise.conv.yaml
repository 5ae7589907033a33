cases:
  - name: pointwise
    tags: [slow]
    description: A 1x1 kernel becomes a matrix product, which forgets stride, padding or groups.
    kernel: 1
    input: [7, 10]
    expand: pairwise
    matrix:
      with_geometry:
        - {}
        - {stride: 2}
        - {stride: [1, 3]}
        - {padding: [1, 2]}
        - {stride: 2, padding: 1}
        - {dilation: 2}
      with_channels:
        - {in_channels: 3, out_channels: 5}
        - {in_channels: 16, out_channels: 24}
        - {in_channels: 33, out_channels: 17}
        - {in_channels: 16, out_channels: 32, groups: 2}
      op: [conv, conv_transpose]
      layout: [channels_first, channels_last]
      batch: [1, 3]
      bias: [false, true]
      dtype: [float32, float64]

  - name: pointwise-subsampled
    description: When the stride divides the size, the input is first packed into a scratch buffer.
    batch: 3
    kernel: 1
    input: [12, 6]
    stride: [2, 3]
    matrix:
      # An overrun of that buffer depends on how threads interleave, so it needs many tries.
      with: [{in_channels: 3, out_channels: 16, repeat: 100}, {in_channels: 20, out_channels: 5}]
      layout: [native, channels_last]

  - name: pointwise-shared-plane
    tags: [slow]
    description: Threads split one packed sample, whose channels fill a vector of 8 but not one of 16.
    batch: 3
    in_channels: 12
    out_channels: 16
    kernel: 1
    input: [40, 42]
    stride: 2
    layout: channels_last
    repeat: 20

  - name: pointwise-1d-3d
    tags: [slow]
    description: The matrix-product path chosen by looking at two of the axes only.
    batch: 2
    in_channels: 16
    out_channels: 9
    expand: pairwise
    matrix:
      with:
        - {input: [11], kernel: 1}
        - {input: [3, 5, 4], kernel: 1}
        - {input: [4, 5, 3], kernel: [3, 1, 1]}
        - {input: [5, 3, 4], kernel: 1, padding: [1, 0, 0]}
      stride: [1, 2]
      op: [conv, conv_transpose]
      layout: [native, channels_last]

  - name: half-pointwise
    description: A kernel of 1 on one axis only must not take the 1x1 path.
    tags: [sample]
    batch: 2
    in_channels: 16
    out_channels: 8
    input: [9, 10]
    padding: same
    expand: pairwise
    matrix:
      kernel: [[1, 7], [3, 1]]
      stride: [1, 2]
      layout: [native, channels_last]
