cases:
  - name: per-sample-gradients
    description: A batching rule folds the mapped axis into the batch or the groups, and must undo it.
    batch: 3
    checks: [output, per_sample]
    expand: pairwise
    matrix:
      with_geometry:
        - {input: [7], kernel: 3, stride: 2}
        - {input: [5, 6], kernel: [3, 2], padding: same}
        - {input: [6, 5], kernel: [2, 3], padding: [2, 1]}
      with_channels:
        - {in_channels: 2, out_channels: 4}
        - {in_channels: 4, out_channels: 6, groups: 2}
        - {in_channels: 4, groups: depthwise}
      op: [conv, conv_transpose]
      bias: [true, false]
      layout: [native, channels_last]

  - name: per-sample-plain
    description: The same where little else is asked for, which is all that many kernels do.
    tags: [sample]
    batch: 4
    in_channels: 3
    out_channels: 2
    input: [5, 6]
    kernel: [3, 2]
    checks: [output, per_sample]
    matrix:
      with: [{bias: true}, {input: [4, 3, 5], kernel: 2, wrt: [kernel]}]
