anchors:
  - &layer
    source: https://github.com/tensorflow/swift-apis/issues/282
    op: conv_transpose
    input_shape: [1, 1, 1, 64]
    layout: NHWC
    kernel_shape: [4, 4, 256, 64]
    kernel_layout: HWOI

cases:
  - <<: *layer
    name: transposed-layer-backward
    description: >
      Swift for TensorFlow's rule passed the output's shape where the kernel's belonged, and
      returned the two gradients swapped.
    bias: true

  - <<: *layer
    name: transposed-layer-short-bias
    description: The report also passes a bias of 128 for 256 channels. Its valid twin is above.
    bias_shape: [128]
    expect: rejected
