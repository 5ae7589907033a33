# Each request that must be refused has a twin that differs in the one respect and must be computed.
anchors:
  - &base {batch: 2, in_channels: 4, out_channels: 6, input: [6, 5], kernel: [3, 2]}

cases:
  - <<: *base
    name: groups-and-inputs
    description: Groups that do not divide the input channels.
    groups: 2
    matrix:
      op: [conv, conv_transpose]
      with: [{in_channels: 5, expect: rejected}, {in_channels: 6}]

  - <<: *base
    name: groups-and-outputs
    description: Groups that do not divide the output channels.
    groups: 2
    matrix:
      with: [{out_channels: 7, expect: rejected}, {out_channels: 8}]

  - <<: *base
    name: kernel-channels
    description: A kernel made for another number of input channels, which is read out of bounds.
    tags: [sample]
    matrix:
      with:
        - {kernel_shape: [6, 3, 3, 2], expect: rejected}
        - {kernel_shape: [6, 5, 3, 2], expect: rejected}
        - {kernel_shape: [6, 4, 3, 2]}
        - {op: conv_transpose, kernel_shape: [3, 6, 3, 2], expect: rejected}
        - {op: conv_transpose, kernel_shape: [4, 6, 3, 2]}

  - <<: *base
    name: bias-length
    description: A bias for another number of output channels.
    matrix:
      op: [conv, conv_transpose]
      with: [{bias_shape: [4], expect: rejected}, {bias_shape: [6]}]

  - <<: *base
    name: zero-step
    description: A stride or dilation of 0 divides by zero inside the kernel.
    matrix:
      with:
        - {stride: [0, 1], expect: rejected}
        - {stride: [2, 1]}
        - {dilation: [1, 0], expect: rejected}
        - {dilation: [1, 2]}

  - <<: *base
    name: reflection-too-wide
    description: A reflection cannot be as wide as the axis.
    padding_mode: reflect
    matrix:
      with: [{padding: [0, 5], expect: rejected}, {padding: [0, 4]}]

  - name: on-each-path
    description: Each op and rank validates its own arguments, or forgets to.
    batch: 2
    in_channels: 4
    out_channels: 6
    kernel: 2
    matrix:
      with_path:
        - {input: [5]}
        - {input: [5], op: conv_transpose}
        - {input: [5, 4], op: conv_transpose}
        - {input: [3, 4, 3]}
        - {input: [3, 4, 3], op: conv_transpose}
      with_mistake:
        - {groups: 2, bias: true}
        - {groups: 2, in_channels: 5, expect: rejected}
        - {groups: 2, out_channels: 7, expect: rejected}
        - {bias_shape: [5], expect: rejected}
        - {stride: 0, expect: rejected}
        - {dilation: 0, expect: rejected}
    # A transposed kernel gives its output channels per group, so it cannot ask for such a number.
    exclude: {op: conv_transpose, out_channels: 7}

  - name: kernel-channels-on-each-path
    description: A kernel made for another number of input channels, in the other ranks.
    in_channels: 4
    out_channels: 6
    matrix:
      with:
        - {input: [5], kernel_shape: [6, 5, 2], expect: rejected}
        - {input: [5], kernel_shape: [5, 6, 2], op: conv_transpose, expect: rejected}
        - {input: [3, 4, 3], kernel_shape: [6, 5, 2, 2, 2], expect: rejected}
        - {input: [3, 4, 3], kernel_shape: [5, 6, 2, 2, 2], op: conv_transpose, expect: rejected}
