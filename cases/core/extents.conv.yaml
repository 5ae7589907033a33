# The smallest case of a known fault in every dtype and rank.
cases:
  - name: extent-overrun
    description: The ways in which a strided 1x1 kernel gradient comes to be in channels last.
    tags: [slow]
    batch: 2
    kernel: 1
    stride: 2
    wrt: [kernel]
    repeat: 100
    matrix:
      with:
        - {in_channels: 4, out_channels: 8, input: [8, 8]}
        - {in_channels: 4, out_channels: 8, input: [32, 32], batch: 32}
        - {in_channels: 8, out_channels: 2, input: [4, 3], op: conv_transpose, output_padding: 1}
      with_layouts:
        - {layout: native}
        - {layout: channels_last}
        - {layout: channels_first, kernel_layout: OHWI}

  - name: extent-crop-and-overhang
    description: One end cropped and the other padded, in the remaining dtype and rank.
    tags: [slow]
    batch: 2
    in_channels: 8
    out_channels: 8
    dtype: float16
    checks: [output, grad_input, grad_kernel, forward_mode, second_order]
    matrix:
      op: [conv, conv_transpose]
      with:
        - {input: [8, 7], kernel: [3, 2], padding: [[-2, 1], [0, 0]]}
        - {input: [8, 7], kernel: [3, 2], padding: [[4, 1], [1, 1]]}
        - {input: [8], kernel: 3, padding: [[-2, 1]]}
        - {input: [8], kernel: 3, padding: [[4, 1]]}

  - name: extent-no-output
    description: A kernel that is too large by one.
    tags: [slow]
    batch: 2
    in_channels: 2
    out_channels: 3
    kernel: 3
    matrix:
      dtype: &dtypes [float64, float32, float16, bfloat16]
      input: [[2], [2, 4], [4, 2, 5]]
      with: [{stride: 1, layout: channels_last}, {stride: 2}]

  - name: extent-negative-output
    description: Two negative output sizes in a depthwise convolution.
    tags: [slow]
    input_shape: [2, 33, 4, 4]
    groups: depthwise
    kernel: 4
    stride: 2
    dilation: 4
    padding: [0, 1]
    bias: true
    matrix:
      dtype: [float64, float16, bfloat16]

  - name: extent-no-samples
    description: An empty batch.
    tags: [slow]
    batch: 0
    in_channels: 2
    out_channels: 4
    kernel: 2
    bias: true
    matrix:
      dtype: *dtypes
      with:
        - {input: [3]}
        - {input: [3, 4]}
        - {input: [3, 4, 5]}
        - {input: [3, 4], groups: depthwise}
        - {input: [3], op: conv_transpose}
        - {input: [3, 4], op: conv_transpose}

  - name: extent-depthwise
    description: Depthwise with both stride and dilation.
    tags: [slow]
    in_channels: 2
    groups: depthwise
    input: [8, 7]
    kernel: 3
    stride: 2
    dilation: 2
    matrix:
      dtype: *dtypes
      padding: [same, valid]

  - name: extent-accumulators
    description: Long half-precision sums in the other ranks, and transposed.
    tags: [slow]
    data: ones
    cotangent: ones
    bias: true
    kernel: 2
    dtype: bfloat16
    matrix:
      op: [conv, conv_transpose]
      with:
        - {input: [600], out_channels: 2}
        - {input: [25, 24], out_channels: 2}
        - {input: [8, 9, 10], out_channels: 2}
        - {input: [3], out_channels: 280}
        - {input: [3, 4], out_channels: 280}
        - {input: [3, 4], out_channels: 280, padding: 1}
        - {input: [3, 2, 4], out_channels: 280}

  - name: extent-no-dilation
    description: A dilation of 0, each beside a twin that must be computed.
    tags: [slow]
    kernel: 2
    matrix:
      op: [conv, conv_transpose]
      with:
        - {input: [3], dilation: 0, expect: rejected}
        - {input: [3]}
        - {input: [3, 4], dilation: [1, 0], expect: rejected}
        - {input: [3, 4]}
        - {input: [3, 4, 2], dilation: [1, 0, 1], expect: rejected}
        - {input: [3, 4, 2]}

  - name: extent-same
    description: Same padding with a dilation, and transposed with the stride beyond the kernel.
    tags: [slow]
    padding: same
    input: [4, 5]
    matrix:
      dtype: *dtypes
      with:
        - {kernel: 2, dilation: 2}
        - {kernel: 1, stride: [1, 4], op: conv_transpose}

  - name: extent-slow-to-compile
    description: The kernel gradient alone, at the batches where XLA needs minutes to compile it.
    tags: [slow]
    op: conv_transpose
    input: [5, 4]
    out_channels: 8
    kernel: [3, 2]
    layout: channels_last
    wrt: [kernel]
    matrix:
      with:
        - {batch: 130, in_channels: 8, groups: depthwise}
        - {batch: 130, in_channels: 16, stride: 2}
