cases:
  - name: batch-norm
    description: >
      Folding scales the kernel along its output channels, which a transposed or a grouped kernel
      has elsewhere than on its first axis. With equal channel counts, the wrong axis fits too.
    batch: 2
    in_channels: 4
    out_channels: 4
    input: [5, 5]
    kernel: 3
    batch_norm: true
    matrix:
      with:
        - {bias: true}
        - {wrt: [], activation: relu}
        - {groups: 2, bias: true, wrt: []}
        - {groups: depthwise, activation: relu6}
        - {op: conv_transpose, bias: true}
        - {op: conv_transpose, groups: 2}
        - {op: conv_transpose, groups: 2, out_channels: 6, bias: true, wrt: []}
        - {input: [9], residual: before, activation: relu}

  - name: separate-padding
    description: A compiler may merge the pad op into the convolution's own padding.
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [7, 8]
    kernel: 3
    matrix:
      with:
        - {separate_padding: [[0, 1], [0, 1]], stride: 2}
        - {separate_padding: [[2, 0], [1, 3]], padding: 1}
        - {separate_padding: [[-1, 2], [1, -2]]}
        - {separate_padding: [[-1, -1], [-2, 0]], padding: 1, wrt: []}
        - {separate_padding: [[1, 0], [0, 2]], padding: same, stride: 2}
        - {separate_padding: [[1, 2], [0, 1]], op: conv_transpose, stride: 2}
        - {separate_padding: [[2, 0]], input: [9], activation: silu, bias: true}

  - name: folding-pairs
    description: Each thing that is folded, with every form of convolution.
    tags: [slow]
    batch: 2
    in_channels: 4
    out_channels: 4
    input: [7, 8]
    kernel: 3
    expand: pairwise
    matrix:
      with:
        - {batch_norm: true}
        - {separate_padding: [[1, 2], [0, 1]]}
        - {separate_padding: [[-1, 2], [1, -2]]}
        - {separate_padding: 1, batch_norm: true, activation: relu}
      op: [conv, conv_transpose]
      groups: [1, 2, depthwise]
      stride: [1, 2]
      dilation: [1, 2]
      padding: [valid, same, 1]
      bias: [true, false]
      dtype: [float32, float64, float16, bfloat16]
      wrt: [[], [input, kernel, bias]]
