cases:
  - name: each-dtype
    description: Every dtype has kernels of its own, so each meets each kind of convolution.
    batch: 2
    bias: true
    expand: pairwise
    matrix:
      dtype: [float16, bfloat16, float64]
      with_geometry:
        - {input: [11], kernel: 3, stride: 2}
        - {input: [6, 7], kernel: 3, padding: 1}
        - {input: [9, 8], kernel: [3, 2], stride: [2, 1], padding: same}
        - {input: [7, 9], kernel: [2, 3], dilation: 2}
        - {input: [5, 6], kernel: 1}
        - {input: [4, 5, 3], kernel: [2, 3, 2]}
      with_channels:
        - {in_channels: 3, out_channels: 5}
        - {in_channels: 17, out_channels: 32}
        - {in_channels: 6, out_channels: 4, groups: 2}
        - {in_channels: 9, groups: depthwise}
      op: [conv, conv_transpose]
      layout: [native, channels_last]

  - name: long-sums
    description: A gradient lost or cut short where rounding on real data would hide it.
    bias: true
    matrix:
      dtype: [bfloat16, float16, float32]
      with:
        - {batch: 4, in_channels: 2, out_channels: 3, input: [41, 50], kernel: 3}
        - {in_channels: 300, out_channels: 290, input: [4, 3], kernel: [3, 2], padding: 1}

  - name: accumulators
    description: A half-precision accumulator stops growing once the terms are below its last bit.
    data: ones
    cotangent: ones
    bias: true
    matrix:
      dtype: [bfloat16, float16]
      with:
        - {in_channels: 1, out_channels: 2, input: [70, 64], kernel: 2}
        - {in_channels: 600, out_channels: 1, input: [4, 3], kernel: 3}
        - {in_channels: 1, out_channels: 600, input: [5, 6], kernel: 3}
