cases:
  - name: each-dtype
    tags: [slow]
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
    tags: [slow]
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

  - name: sums-of-one-sign
    description: Each way to make one long sum, which the default data then also fills with ones.
    bias: true
    matrix:
      with:
        - {dtype: bfloat16, batch: 300, input: [2, 1], kernel: 1}
        - {dtype: bfloat16, input: [18, 19], kernel: 17, padding: same}
        - {dtype: float16, batch: 2500, input: [1, 2], kernel: 1}
        - {dtype: float16, in_channels: 2100, input: [2, 1], kernel: 1}
        - {dtype: float16, out_channels: 2100, input: [2, 1], kernel: 1}

  - name: overflow
    description: A sum beyond float16 must come out as the infinity of its sign.
    dtype: float16
    in_channels: 2
    input: [2, 2]
    kernel: [1, 2]
    data: {input: [300, 200, 1, 2, 100, 400, 3, 1], kernel: [-250, -180, -90, -120]}
    matrix:
      op: [conv, conv_transpose]
