cases:
  - name: shuffled-kernel-gradient
    description: On an M1, TensorFlow 2.4.0-rc0 returned the kernel gradient as OIHW memory read as HWIO.
    source: https://github.com/apple/tensorflow_macos/issues/230
    reported: {backend: tensorflow}
    input_shape: [1, 3, 3, 2]
    layout: NHWC
    kernel_shape: [2, 2, 2, 1]
    kernel_layout: HWIO
    data: ramp
    cotangent: ones
    expect:
      grad_input: [0, 1, 2, 4, 2, 3, 4, 6, 12, 16, 8, 10, 4, 5, 10, 12, 6, 7]
      grad_kernel: [16, 20, 24, 28, 40, 44, 48, 52]

  - name: shuffled-kernel-gradient-larger
    description: The report's second example.
    source: https://github.com/apple/tensorflow_macos/issues/230
    reported: {backend: tensorflow}
    input_shape: [10, 10, 10, 2]
    layout: NHWC
    kernel_shape: [5, 4, 2, 1]
    kernel_layout: HWIO
    data: ramp
    cotangent: ones
