cases:
  - name: stride-and-dilation-1d
    tags: [slow]
    description: Each residue of the stride is a sub-problem in dx; dilation changes which exist.
    batch: 2
    in_channels: 3
    out_channels: 4
    expand: pairwise
    matrix:
      stride: [1, 2, 3, 4]
      dilation: [1, 2, 3]
      kernel: [2, 3, 4]
      input: [[16], [17]]
      padding: [valid, same, 2]
      op: [conv, conv_transpose]
      layout: [native, channels_last]

  - name: stride-and-dilation-2d
    tags: [slow]
    description: One axis's stride or dilation used for the other, or one of the two dropped.
    batch: 2
    in_channels: 4
    out_channels: 6
    expand: pairwise
    matrix:
      stride: [1, 2, [1, 2], [3, 1], [2, 3]]
      dilation: [1, 2, [1, 3], [2, 1]]
      kernel: [[3, 2], [2, 4], 3]
      input: [[11, 12], [12, 15]]
      padding: [valid, same, [1, 2]]
      op: [conv, conv_transpose]
      groups: [1, 2]
      layout: [channels_first, channels_last]
      bias: [false, true]

  - name: stride-and-dilation-3d
    description: The depth axis handled by an outer loop that forgets its stride or dilation.
    tags: [slow]
    batch: 2
    in_channels: 2
    out_channels: 4
    input: [8, 7, 9]
    kernel: [3, 2, 2]
    expand: pairwise
    matrix:
      stride: [1, [2, 1, 1], [1, 2, 3], [3, 2, 2]]
      dilation: [1, [2, 1, 1], [1, 3, 2]]
      padding: [valid, same, [2, 0, 1]]
      op: [conv, conv_transpose]
      groups: [1, 2]
      layout: [channels_first, channels_last]

  - name: plain-strides
    description: Each pair of strides with nothing else asked for, which is all that many kernels do.
    batch: 2
    in_channels: 3
    out_channels: 5
    matrix:
      stride: [[1, 2], [2, 1], [1, 3], [3, 1], [2, 3], [3, 2], 2, 3]
      # The first two reach the last row and column at every stride, and the third at none.
      with:
        - {input: [9, 14], kernel: [3, 2]}
        - {input: [14, 11], kernel: [2, 5]}
        - {input: [9, 10], kernel: [4, 3]}

  - name: unreached-rows
    description: Input that no window reaches must get a zero gradient, not leftover memory.
    batch: 2
    expand: pairwise
    matrix:
      with_geometry:
        - {input: [14], kernel: 2, stride: 5}
        - {input: [8, 10], kernel: 3, stride: 2}
        - {input: [11, 13], kernel: 2, stride: [3, 4]}
        - {input: [12, 9], kernel: 5, stride: 3, padding: 1}
        - {input: [4, 5], kernel: [2, 3], stride: [7, 6]}
        - {input: [6, 7, 5], kernel: [2, 1, 2], stride: [3, 4, 2]}
      with_channels: [{in_channels: 3, out_channels: 2}, {in_channels: 17, out_channels: 16}]
      layout: [native, channels_last]
      dtype: [float32, float64]

  - name: wide-dilation
    description: Taps that lie wholly in the padding, as in atrous pyramids and WaveNet.
    tags: [slow]
    batch: 2
    in_channels: 8
    out_channels: 16
    kernel: 3
    matrix:
      with:
        - {input: [20], dilation: 16, padding: causal}
        - {input: [5, 7], dilation: 6, padding: 6}
        - {input: [9, 4], dilation: [4, 8], padding: same}
      layout: [native, channels_last]

  - name: strides-far-beyond-the-input
    tags: [slow]
    description: One window, under a stride that overflows a narrow integer or an unrolled loop.
    batch: 2
    in_channels: 2
    out_channels: 3
    matrix:
      with:
        - {input: [3], kernel: 2, stride: 257}
        - {input: [3], kernel: 2, stride: 1000003}
        - {input: [3], kernel: 2, stride: 65537, dtype: float64}
        - {input: [3, 4], kernel: 2, stride: [49152, 1]}
        - {input: [3, 4], kernel: 2, stride: [1, 300], layout: channels_last}
        - {input: [2, 3, 4], kernel: 2, stride: [65537, 1, 130]}
        - {op: conv_transpose, input: [1, 3], kernel: 2, stride: [49152, 2]}

  - name: depthwise-strided-vectors
    description: MobileNet's downsampling, in whole and partial vectors. An even size pads one end.
    batch: 2
    groups: depthwise
    kernel: 3
    stride: 2
    padding: 1
    matrix:
      in_channels: [4, 7, 8, 9, 16, 17, 32]
      input: [[14, 14], [13, 15]]
