# The same edges in 16-bit dtypes. Their long sums are not exact, so some gradients are left out.
cases:
  - name: float16-coordinates
    description: A coordinate held in float16 is exact up to 2,048.
    tags: [large]
    data: separable
    dtype: float16
    in_channels: 2
    out_channels: 3
    kernel: 3
    padding: same
    matrix:
      with:
        - {input: [2048]}
        - {input: [2100]}
        - {input: [3, 2048]}
        - {input: [3, 2100]}
        - {input: [2048, 3]}
        - {input: [2100, 3]}
        - {input: [3, 3, 2100]}
        - {input: [2100, 3, 3]}
        - {input: [3, 3], batch: 2100}
        - {input: [3, 3], in_channels: 2100}
        - {input: [3, 3], out_channels: 2100}
        - {input: [3, 1050], op: conv_transpose, stride: 2}

  - name: half-past-16-bits
    tags: [large]
    data: separable
    in_channels: 2
    out_channels: 3
    kernel: 3
    padding: same
    wrt: [input]
    matrix:
      dtype: [float16, bfloat16]
      with:
        - {input: [65536]}
        - {input: [65540]}
        - {input: [3, 65540]}
        - {input: [65540, 3]}
        - {input: [3, 3], batch: 65540}
        - {input: [3, 3], in_channels: 65540, out_channels: 65540, groups: 65540}
