cases:
  - name: named
    tags: [slow]
    description: The odd cell of a named padding put on the wrong side, or dilation left out of it.
    batch: 2
    in_channels: 2
    out_channels: 3
    expand: pairwise
    matrix:
      padding: [same, same_lower, causal, full]
      with:
        - {input: [8], kernel: 4}
        - {input: [7, 8], kernel: [2, 4]}
        - {input: [6, 9], kernel: [3, 5]}
        - {input: [4, 6, 5], kernel: [2, 3, 4]}
      with_step: [{}, {stride: 2}, {dilation: 3}, {stride: 3}]
      layout: [native, channels_last]

  - name: same-with-nothing-to-pad
    description: With the stride beyond the kernel the formula goes negative and must stop at 0.
    batch: 2
    in_channels: 3
    out_channels: 2
    padding: same
    matrix:
      with:
        - {input: [8, 12], kernel: [1, 2], stride: 4}
        - {input: [2, 3], kernel: [5, 7]}

  - name: same-beyond-the-kernel
    description: Each rank and op has its own copy of that formula, and one may forget to stop.
    batch: 2
    in_channels: 3
    out_channels: 2
    padding: same
    matrix:
      op: [conv, conv_transpose]
      with:
        - {input: [10], kernel: 2, stride: 5}
        - {input: [6, 5, 4], kernel: [1, 3, 2], stride: [3, 2, 4]}

  - name: explicit
    tags: [slow]
    description: Amounts swapped between axes or ends, or taken to be less than the kernel.
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [7, 6]
    kernel: [3, 2]
    expand: pairwise
    matrix:
      padding: [[2, 1], [0, 1], [4, 3], [[0, 1], [0, 1]], [[2, 0], [1, 3]], [[1, 5], [4, 0]]]
      with_step: [{}, {stride: [2, 3]}, {dilation: [2, 3]}]
      groups: [1, 2]
      layout: [channels_first, channels_last]
      bias: [false, true]

  - name: explicit-1d-3d
    tags: [slow]
    description: Padding lists read in the wrong order, which two axes cannot show.
    batch: 2
    in_channels: 3
    out_channels: 2
    bias: true
    expand: pairwise
    matrix:
      with:
        - {input: [7], kernel: 3, padding: 5}
        - {input: [7], kernel: 3, padding: [[1, 4]]}
        - {input: [4, 5, 6], kernel: [2, 3, 2], padding: [3, 0, 1]}
        - {input: [4, 5, 6], kernel: [2, 3, 2], padding: [[0, 1], [2, 0], [1, 3]]}
      stride: [1, 2]
      layout: [native, channels_last]

  - name: beyond-the-kernel-at-one-end
    description: The input gradient's own padding is then negative at one end and positive at the other.
    batch: 2
    in_channels: 3
    out_channels: 8
    input: [6, 7]
    kernel: [2, 3]
    matrix:
      padding: [[[0, 0], [3, 1]], [[0, 3], [1, 1]]]
      op: [conv, conv_transpose]

  - name: negative
    tags: [slow]
    description: Negative padding crops, and the cropped input gets a zero gradient.
    batch: 2
    in_channels: 2
    out_channels: 3
    expand: pairwise
    matrix:
      with:
        - {input: [11], kernel: 3, padding: [[-2, 1]]}
        - {input: [9, 8], kernel: [3, 2], padding: -1}
        - {input: [9, 8], kernel: [3, 2], padding: [[1, -2], [-1, 2]]}
        - {input: [6, 5, 7], kernel: 2, padding: [[-1, 0], [0, 1], [0, -2]]}
      op: [conv, conv_transpose]
      stride: [1, 2]

  - name: modes
    tags: [slow]
    description: The gradient of copied padding must be added back to the cells it was copied from.
    batch: 2
    in_channels: 2
    out_channels: 4
    expand: pairwise
    matrix:
      padding_mode: [reflect, replicate, circular]
      with:
        - {input: [6], kernel: 3, padding: 2}
        - {input: [5, 6], kernel: [3, 4], padding: [1, 3]}
        - {input: [5, 6], kernel: [2, 4], padding: same}
        - {input: [3, 4], kernel: 3, padding: [2, 3]}
        - {input: [4, 5, 3], kernel: [3, 2, 2], padding: [2, 1, 1]}
      with_other: [{bias: true}, {stride: 2, groups: 2}, {dilation: 2, layout: channels_last}]
