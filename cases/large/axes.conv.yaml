# One axis at a time reaches an edge, and then passes it by one. These cases need megabytes.
cases:
  - name: long-batch
    description: A sample's index in 16 bits, or on an axis of a GPU's grid, which ends at 65,535.
    tags: [large]
    data: separable
    in_channels: 2
    out_channels: 3
    bias: true
    matrix:
      batch: [32768, 32769, 65535, 65536, 65537]
      with: [{input: [5], kernel: 3}, {input: [3, 4], kernel: [2, 3]}]

  - name: many-input-channels
    tags: [large]
    data: separable
    out_channels: 3
    matrix:
      in_channels: [32768, 32769, 65536, 65537]
      with: [{input: [5], kernel: 3}, {input: [3, 4], kernel: [2, 3]}]

  - name: many-output-channels
    tags: [large]
    data: separable
    in_channels: 3
    bias: true
    matrix:
      out_channels: [32768, 32769, 65536, 65537]
      with: [{input: [5], kernel: 3}, {input: [3, 4], kernel: [2, 3]}]

  - name: many-groups
    tags: [large]
    data: separable
    groups: depthwise
    matrix:
      in_channels: [32768, 32769, 65536, 65537]
      with: [{input: [5], kernel: 3}, {input: [3, 4], kernel: [2, 3]}]

  - name: long-axis
    description: With same padding, the input and the output reach the edge together.
    tags: [large]
    data: separable
    in_channels: 2
    out_channels: 3
    kernel: 3
    padding: same
    bias: true
    matrix:
      input:
        [[32768], [32769], [65536], [65537],
         [3, 32768], [3, 32769], [3, 65536], [3, 65537],
         [32768, 3], [32769, 3], [65536, 3], [65537, 3],
         [65536, 3, 3], [65537, 3, 3], [3, 65537, 3], [3, 3, 65537]]

  - name: many-positions
    description: No axis is long, but their product is.
    tags: [large]
    data: separable
    in_channels: 2
    out_channels: 3
    kernel: 3
    padding: same
    matrix:
      input: [[128, 256], [129, 255], [256, 256], [255, 258], [32, 32, 64], [41, 40, 40]]

  - name: past-16-bits-otherwise
    description: The same edge on the paths that strides, transposition, layout and 3-D take.
    tags: [large]
    data: separable
    in_channels: 2
    out_channels: 3
    kernel: 3
    matrix:
      with:
        - {input: [65541], stride: 2}
        - {input: [4, 131080], stride: 2}
        - {input: [65545, 5], dilation: 2}
        - {input: [3, 65540], layout: NHWC}
        - {input: [3, 3], batch: 65540, layout: NHWC}
        - {input: [3, 3, 3], batch: 65540}
        - {input: [3, 3, 3], in_channels: 65540}
        - {input: [3, 3, 3], out_channels: 65540}
        - {input: [3, 3], in_channels: 131080, out_channels: 196620, groups: 65540}
        - {op: conv_transpose, input: [32770], stride: 2}
        - {op: conv_transpose, input: [3, 65540]}
        - {op: conv_transpose, input: [32770, 3], stride: 2}
        - {op: conv_transpose, input: [2, 3], batch: 65540}
        - {op: conv_transpose, input: [2, 3], in_channels: 65540}
        - {op: conv_transpose, input: [2, 3], out_channels: 65540}

  - name: past-24-bits
    description: A coordinate held in float32 is exact up to 2^24.
    tags: [large]
    data: separable
    matrix:
      with:
        - {input: [16777216], kernel: 3, padding: same}
        - {input: [16777300], kernel: 3, padding: same}
        - {input: [1, 16777300], kernel: [1, 3]}
        - {input: [16777300, 1], kernel: [3, 1]}
        - {input: [4096, 4096], kernel: [1, 3], padding: same}
        - {input: [4099, 4099], kernel: [1, 3]}
        - {input: [1], kernel: 1, batch: 16777300}
