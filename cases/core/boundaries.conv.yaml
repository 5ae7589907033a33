# Cases on either side of the conditions under which a known fault shows.
cases:
  - name: boundary-overrun
    description: A strided 1x1 kernel gradient, around the vector width and the other conditions.
    tags: [slow]
    batch: 2
    kernel: 1
    layout: channels_last
    wrt: [kernel]
    repeat: 3
    matrix:
      with_channels:
        - {in_channels: 1, out_channels: 8}
        - {in_channels: 2, out_channels: 3}
        - {in_channels: 5, out_channels: 8}
        - {in_channels: 7, out_channels: 8, batch: 4}
        - {in_channels: 8, out_channels: 7}
        - {in_channels: 9, out_channels: 8}
      with:
        - {input: [8, 6], stride: 2}
        - {input: [8, 6], stride: [1, 3]}
        - {input: [24, 27], stride: [1, 3]}
        - {input: [8, 7], stride: 2}
        - {input: [8, 6], stride: 2, padding: 1}
        - {input: [8, 6], stride: 2, dtype: bfloat16}
        - {input: [8, 6], stride: 2, layout: channels_first}
        - {input: [8], stride: 2}
        - {input: [2, 4, 6], stride: 2}

  - name: boundary-overrun-transposed
    description: The same, where the output takes the input's part.
    tags: [slow]
    op: conv_transpose
    input_shape: [2, 4, 3, 3]
    layout: channels_last
    kernel: 1
    stride: 2
    wrt: [kernel]
    repeat: 3
    matrix:
      out_channels: [2, 7, 8]
      output_padding: [0, 1]

  - name: boundary-overrun-wide
    description: The same for vectors of 16, on a plane that two threads share.
    tags: [slow]
    batch: 3
    out_channels: 16
    kernel: 1
    layout: channels_last
    wrt: [kernel]
    repeat: 3
    matrix:
      in_channels: [1, 2, 7, 8, 15, 16]
      with:
        - {input: [40, 42], stride: 2}
        - {input: [40, 42], stride: [1, 3]}
        - {input: [40, 41], stride: 2}
        - {input: [40, 42], stride: 2, padding: 1}
        - {input: [40, 42], stride: 2, dtype: bfloat16}
        - {input: [40, 42], stride: 2, dtype: float16}
        - {input: [40, 42], stride: 2, layout: channels_first}
        - {input: [40, 42], stride: 2, layout: channels_first, kernel_layout: OHWI}
        - {input: [840], stride: 2}
        - {input: [840], stride: 2, layout: channels_first}
        - {input: [840], stride: 2, dtype: bfloat16}
        - {input: [4, 20, 22], stride: 2}

  - name: boundary-overrun-wide-transposed
    description: The same, where the output takes the input's part.
    tags: [slow]
    op: conv_transpose
    batch: 3
    in_channels: 16
    kernel: 1
    stride: 2
    output_padding: 1
    layout: channels_last
    wrt: [kernel]
    repeat: 3
    matrix:
      out_channels: [1, 2, 8, 15, 16]
      with:
        - {input: [20, 21]}
        - {input: [20, 21], output_padding: 0}
        - {input: [20, 21], dtype: bfloat16}
        - {input: [20, 21], layout: channels_first}
        - {input: [20, 21], layout: channels_first, kernel_layout: OHWI}
        - {input: [420]}

  - name: boundary-crop
    description: An axis that is cropped at its start and padded at its end.
    tags: [slow]
    batch: 2
    kernel: [3, 2]
    input: [8, 7]
    out_channels: 8
    checks: &all [output, grad_input, grad_kernel, forward_mode, second_order]
    matrix:
      op: [conv, conv_transpose]
      in_channels: [1, 8]
      with:
        - {padding: [[-2, 1], [0, 0]]}
        - {padding: [[0, -1], [-2, 2]]}
        - {padding: [[-1, 2], [0, 0]]}
        - {padding: [[-2, 1], [1, 0]]}
        - {padding: [[-2, 1], [0, 1]]}
        - {padding: [[-2, 1], [0, 0]], stride: 2}
        - {padding: [[-2, 1], [0, 0]], dilation: 2}
        - {padding: [[-2, 1], [0, 0]], dtype: bfloat16}
        - {padding: [[-2, 1], [0, 0]], dtype: float64}
        - {padding: [[-2, 1], [0, 0]], out_channels: 1}
        - {padding: [[-2, 1], [0, 0]], batch: 8}
        - {padding: [[-2, 1]], input: [8], kernel: 3}
        - {padding: [[-2, 1], [0, 0], [0, 0]], input: [6, 3, 4], kernel: 2}

  - name: boundary-overhang
    description: Padding beyond the kernel at the start of an axis only.
    tags: [slow]
    batch: 2
    kernel: [3, 2]
    input: [8, 7]
    out_channels: 8
    checks: *all
    matrix:
      op: [conv, conv_transpose]
      in_channels: [1, 8]
      with:
        - {padding: [[4, 1], [1, 1]]}
        - {padding: [[2, 3], [3, 0]]}
        - {padding: [[3, 0], [1, 1]]}
        - {padding: [[4, 1], [0, 1]]}
        - {padding: [[4, 1], [1, 0]]}
        - {padding: [[4, 1], [1, 1]], stride: 2}
        - {padding: [[6, 3], [2, 2]], dilation: 2}
        - {padding: [[4, 1], [1, 1]], dtype: bfloat16}
        - {padding: [[4, 1], [1, 1]], dtype: float64}
        - {padding: [[4, 1], [1, 1]], out_channels: 1}
        - {padding: [[4, 1]], input: [8], kernel: 3}

  - name: boundary-same-3d
    description: Same padding where the windows leave one position of an axis over, or more.
    tags: [slow]
    batch: 2
    in_channels: 2
    out_channels: 3
    input: [6, 6, 6]
    padding: same
    checks: *all
    matrix:
      op: [conv, conv_transpose]
      dtype: [float32, float64]
      with:
        - {kernel: [1, 2, 2], stride: [3, 1, 1]}
        - {kernel: [2, 1, 2], stride: [1, 3, 1]}
        - {kernel: [2, 2, 1], stride: [1, 1, 3]}
        - {kernel: 2, stride: 3}
        - {kernel: 2, stride: 6}
        - {kernel: 1, stride: 3}

  - name: boundary-accumulators
    description: One long sum at a time, around the lengths at which half precision falls behind.
    tags: [slow]
    data: ones
    cotangent: ones
    bias: true
    input: [1, 1]
    kernel: 1
    matrix:
      dtype: [bfloat16, float16]
      with:
        - {input: [16, 17]}
        - {input: [14, 20]}
        - {input: [30, 20]}
        - {input: [32, 33]}
        - {input: [33, 34]}
        - {input: [42, 50]}
        - {input: [32, 33], out_channels: 2}
        - {input: [14, 20], out_channels: 2, kernel: 2, padding: same}
        - {in_channels: 280}
        - {in_channels: 2100}
        - {out_channels: 280}
        - {out_channels: 2100}
        - {out_channels: 32, input: [3, 4], kernel: 3, padding: 1}

  - name: boundary-one-output-channel
    description: Which kernels with one output channel pass for channels last.
    tags: [slow]
    in_channels: 2
    matrix:
      batch: [1, 2]
      layout: [channels_first, channels_last]
      with:
        - {input: [3, 4], kernel: 2}
        - {input: [3, 4], kernel: 2, dtype: float64}
        - {input: [3, 4], kernel: 2, dilation: 2}
        - {input: [3, 4], kernel: 1}
        - {input: [3, 4], kernel: 2, in_channels: 1}
        - {input: [3, 4], kernel: 2, in_channels: 4, out_channels: 2, groups: 2, dtype: float64}
        - {input: [4], kernel: 2}
        - {input: [3, 4, 2], kernel: 2}

  - name: boundary-compiled-strides
    description: Gradients whose strides are not those that a compiler was told to expect.
    tags: [slow]
    batch: 2
    in_channels: 2
    out_channels: 4
    input: [5, 6]
    kernel: 3
    matrix:
      with:
        - {padding: 1, padding_mode: replicate}
        - {padding: 1, padding_mode: replicate, in_channels: 1}
        - {padding: 1, padding_mode: replicate, input: [5]}
        - {padding: 1, padding_mode: replicate, input: [3, 4, 5], layout: channels_last}
        - {padding: 1, padding_mode: reflect}
        - {batch: 0}
        - {batch: 0, groups: 2}
        - {batch: 0, kernel: 1}
        - {batch: 0, input: [3, 4, 5]}
