# Exhaustive products for full runs. The default files cover each pair of conditions; these cover
# the triples and beyond.
cases:
  - name: geometry-1d
    description: Every small combination of size, kernel, stride, dilation and padding.
    tags: [slow]
    batch: 2
    in_channels: 2
    out_channels: 3
    matrix:
      op: [conv, conv_transpose]
      input: [[13], [14], [15]]
      kernel: [1, 2, 3, 4, 5]
      stride: [1, 2, 3, 4]
      dilation: [1, 2, 3]
      padding: [valid, same, full, 1, 3, [[2, 1]]]

  - name: geometry-2d
    description: Each axis with a geometry of its own, in both layouts and with groups.
    tags: [slow]
    batch: 2
    in_channels: 8
    input: [11, 12]
    bias: true
    matrix:
      op: [conv, conv_transpose]
      kernel: [[1, 3], 2, 3, [4, 1], [5, 2]]
      with_step:
        - {}
        - {stride: 2}
        - {stride: [1, 3]}
        - {stride: [4, 2]}
        - {dilation: 2}
        - {dilation: [1, 3]}
      padding: [valid, same, 1, [3, 2], [[1, 0], [2, 1]]]
      with_groups: [{out_channels: 9}, {out_channels: 6, groups: 2}, {groups: depthwise}]
      layout: [channels_first, channels_last]

  - name: plain-2d
    description: Every small pair of strides, for kernels whose scope has no padding or groups.
    tags: [slow]
    batch: 2
    in_channels: 3
    out_channels: 5
    matrix:
      stride: [[1, 2], [1, 3], [1, 4], [2, 1], 2, [2, 3], [2, 4], [3, 1], [3, 2], 3, [4, 1], [4, 3]]
      kernel: [[1, 2], [2, 1], 3, [2, 4], [5, 3]]
      input: [[7, 8], [8, 9], [9, 10], [10, 7]]

  - name: stride-with-dilation-2d
    description: Stride and dilation together, with and without a common factor.
    tags: [slow]
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [14, 13]
    matrix:
      op: [conv, conv_transpose]
      kernel: [2, [3, 2]]
      stride: [2, 3, [4, 1]]
      dilation: [2, 3, [2, 4]]
      padding: [valid, same, [1, 4]]
      groups: [1, 2]
      layout: [native, channels_last]

  - name: geometry-3d
    description: Each of three axes with a geometry of its own.
    tags: [slow]
    batch: 2
    in_channels: 4
    input: [6, 7, 8]
    matrix:
      op: [conv, conv_transpose]
      kernel: [[1, 3, 3], [3, 1, 1], [2, 3, 4], 3]
      stride: [1, 2, [1, 2, 3], [3, 1, 2]]
      dilation: [1, [2, 1, 2]]
      padding: [valid, same, [2, 0, 1]]
      with_groups: [{out_channels: 5}, {out_channels: 6, groups: 2}, {groups: depthwise}]
      layout: [native, channels_last]

  - name: channel-counts
    description: Both channel counts around every vector and block width, on each fast path.
    tags: [slow]
    batch: 2
    input: [6, 7]
    bias: true
    matrix:
      op: [conv, conv_transpose]
      in_channels: [1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 64, 65]
      out_channels: [1, 4, 7, 8, 9, 16, 17, 24, 32, 33, 65]
      with: [{kernel: 1}, {kernel: 3, padding: 1}, {kernel: [3, 2], stride: 2}]
      layout: [channels_first, channels_last]

  - name: depthwise-channels
    description: Depthwise channel counts around the vector widths, for each specialised kernel.
    tags: [slow]
    groups: depthwise
    bias: true
    matrix:
      in_channels: [2, 7, 8, 9, 16, 23, 24, 25, 32, 40, 65]
      kernel: [3, 5, [1, 4]]
      stride: [1, 2]
      padding: [valid, same, 2]
      with: [{batch: 1, input: [6, 6]}, {batch: 3, input: [9, 18]}]
      layout: [native, channels_last]

  - name: widths-and-batches
    description: Rows and batches around the unrolling factors.
    tags: [slow]
    in_channels: 8
    out_channels: 16
    matrix:
      op: [conv, conv_transpose]
      input: [[5, 5], [5, 8], [5, 13], [5, 16], [5, 17], [5, 28], [5, 29], [5, 33], [5, 65]]
      batch: [1, 2, 7, 16, 17]
      with: [{kernel: 3, padding: 1}, {kernel: 5, padding: 2, stride: 2}, {kernel: 1, stride: 2}]
      layout: [native, channels_last]

  - name: output-paddings
    description: Every output padding that each stride allows.
    tags: [slow]
    op: conv_transpose
    batch: 2
    in_channels: 8
    out_channels: 10
    input: [4, 5]
    bias: true
    matrix:
      with:
        - {stride: 2, output_padding: 1}
        - {stride: 2, output_padding: [0, 1]}
        - {stride: 3, output_padding: [2, 1]}
        - {stride: [4, 2], output_padding: [3, 0]}
      kernel: [2, 3, [4, 1], [5, 3]]
      padding: [valid, 1, [2, 0]]
      dilation: [1, 2]
      groups: [1, 2]
      layout: [native, channels_last]

  - name: other-dtypes
    description: The fast paths again in each other dtype.
    tags: [slow]
    batch: 3
    input: [8, 9]
    matrix:
      dtype: [float16, bfloat16, float64]
      op: [conv, conv_transpose]
      with_channels:
        - {in_channels: 3, out_channels: 8}
        - {in_channels: 16, out_channels: 16}
        - {in_channels: 33, out_channels: 18}
        - {in_channels: 16, out_channels: 8, groups: 2}
        - {in_channels: 18, groups: depthwise}
      with_geometry:
        - {kernel: 1}
        - {kernel: 3, padding: 1}
        - {kernel: [3, 2], stride: 2}
        - {kernel: 2, dilation: 2}
      layout: [native, channels_last]
      bias: [false, true]

  - name: derivatives
    description: Second order and forward mode across the geometries.
    tags: [slow]
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [9, 10]
    bias: true
    checks: [forward_mode, second_order]
    matrix:
      op: [conv, conv_transpose]
      kernel: [2, [3, 4]]
      stride: [1, 2, [3, 2]]
      dilation: [1, 2]
      padding: [valid, same, [2, 1]]
      groups: [1, 2]
      wrt: [[input, kernel, bias], [kernel]]
