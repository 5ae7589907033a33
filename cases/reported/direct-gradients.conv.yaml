# What public TensorFlow code asks of the backprop ops when it calls them itself.
# The backend tensorflow-raw-ops makes those very calls.
anchors:
  - &shapes {batch: 5, input: [8, 6], in_channels: 4, out_channels: 6, kernel: 3, kernel_layout: HWIO}

cases:
  - <<: *shapes
    name: backprop-ops
    description: The backprop ops in both layouts, also in bfloat16.
    padding: same
    matrix:
      layout: [NHWC, NCHW]
      dtype: [float32, bfloat16]

  - <<: *shapes
    name: gradients-of-backprop-ops
    description: The registered gradients of the backprop ops themselves.
    layout: NHWC
    checks: [output, grad_input, grad_kernel, second_order]
    matrix:
      stride: [1, 2]
      dilation: [1, 2]
      padding: [same, valid, [[3, 5], [2, 1]], [[5, 2], [5, 1]]]

  - name: deterministic-backprop
    description: The same bits on every run, at sizes where the work is split among threads.
    tags: [slow]
    batch: 8
    in_channels: 8
    out_channels: 8
    kernel: 3
    padding: same
    layout: NHWC
    kernel_layout: HWIO
    checks: [output, grad_input, grad_kernel, repeatable]
    matrix:
      input: [[128, 128], [64, 64]]
      dilation: [1, 2]
