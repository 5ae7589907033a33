cases:
  - name: channel-order
    tags: [slow]
    description: A gradient written in one axis order and read in another.
    batch: 2
    in_channels: 3
    out_channels: 4
    input: [5, 6]
    kernel: [2, 3]
    expand: pairwise
    matrix:
      kernel_layout: [OIHW, HWIO, OHWI, HWOI, IOHW]
      layout: [NCHW, NHWC]
      op: [conv, conv_transpose]
      stride: [1, 2]
      bias: [false, true]

  - name: channel-order-1d
    tags: [slow]
    description: 1-D is done as 2-D with an axis inserted, in the wrong place for some layouts.
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [9]
    kernel: 3
    bias: true
    expand: pairwise
    matrix:
      kernel_layout: [OIW, WIO, OWI]
      layout: [NCW, NWC]
      op: [conv, conv_transpose]
      with: [{stride: 2}, {groups: 2}]

  - name: channel-order-3d
    tags: [slow]
    description: A five-axis permutation that is not its own inverse, applied twice.
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [4, 6, 5]
    kernel: [2, 3, 1]
    bias: true
    expand: pairwise
    matrix:
      kernel_layout: [OIDHW, DHWIO, ODHWI]
      layout: [NCDHW, NDHWC]
      op: [conv, conv_transpose]
      with: [{stride: [1, 2, 3]}, {groups: 2}]

  - name: mixed-layouts
    description: The input's layout chooses the kernel, which then assumes the weights match it.
    tags: [sample]
    batch: 2
    in_channels: 16
    out_channels: 32
    input: [6, 5]
    kernel: 3
    padding: 1
    expand: pairwise
    matrix:
      with_layouts:
        - {layout: NCHW, kernel_layout: OHWI}
        - {layout: NHWC, kernel_layout: OIHW}
        - {layout: NHWC, kernel_layout: HWIO}
      groups: [1, 4, depthwise]
      dtype: [float32, float64]

  - name: depthwise-multiplier-order
    description: Channel and multiplier interleaved the wrong way round.
    tags: [sample]
    batch: 2
    in_channels: 3
    out_channels: 6
    input: [6, 5]
    kernel: [3, 2]
    kernel_layout: HWIM
    matrix:
      layout: [NCHW, NHWC]
