cases:
  - name: per-sample-gradients
    tags: [slow]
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

  - name: ensemble
    tags: [slow]
    description: With stacked kernels, a batching rule folds the mapped axis into the output channels.
    batch: 2
    checks: [output, ensemble]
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

  - name: ensemble-plain
    description: The same where little else is asked for.
    tags: [sample]
    batch: 2
    in_channels: 3
    out_channels: 2
    input: [5, 6]
    kernel: [3, 2]
    bias: true
    checks: [output, ensemble]

  - name: autocast
    description: Float32 operands give a 16-bit output, and get float32 gradients.
    tags: [opt-in, sample]
    batch: 2
    in_channels: 4
    out_channels: 6
    matrix:
      autocast: [float16, bfloat16]
      with:
        - {input: [6, 5], kernel: 3, padding: same, bias: true}
        - {input: [9], kernel: 3, stride: 2, groups: 2}
        - {op: conv_transpose, input: [4, 3], kernel: [2, 3], stride: 2, bias: true, layout: NHWC}
        - {input: [3, 4, 5], kernel: 2}

  - name: autocast-derivatives
    description: The casts lie inside every derivative and every batching rule.
    tags: [opt-in]
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [5, 4]
    kernel: [2, 3]
    bias: true
    autocast: bfloat16
    matrix:
      with: [{checks: [forward_mode, second_order, non_finite]}, {checks: [per_sample, ensemble]}]
