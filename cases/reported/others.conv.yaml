# Reports against TensorFlow, Keras and other frameworks. Where a description says "smaller", the
# report's sizes were cut down and its structure kept.
cases:
  - name: depthwise-stride-with-dilation
    description: tf.nn.depthwise_conv2d documents this as invalid, accepts it, and gets it wrong.
    source: https://github.com/tensorflow/tensorflow/issues/100237
    reported: {backend: tensorflow}
    input_shape: [1, 8, 8, 2]
    layout: NHWC
    groups: depthwise
    kernel: 3
    stride: 2
    dilation: 2
    padding: same
    expect: rejected_or_correct

  - name: depthwise-stride-with-dilation-shape
    description: The same request without padding gave a wrong shape. Smaller.
    source: https://github.com/tensorflow/tensorflow/issues/57128
    reported: {backend: tensorflow}
    input_shape: [1, 22, 22, 8]
    layout: NHWC
    groups: depthwise
    kernel: 3
    stride: 2
    dilation: 3
    expect: rejected_or_correct

  - name: depthwise-static-shape
    description: Keras's static shape left the dilation out. Smaller.
    source: https://github.com/keras-team/keras/issues/12972
    reported: {backend: keras-tensorflow}
    input_shape: [1, 16, 32, 3]
    layout: NHWC
    groups: depthwise
    kernel: 3
    dilation: 2
    bias: true

  - name: depthwise-dilated-channels-first
    description: Static inference lost the channel count. The image's size is ours.
    source: https://github.com/tensorflow/tensorflow/issues/37039
    input_shape: [1, 32, 9, 10]
    layout: NCHW
    groups: depthwise
    kernel: 3
    dilation: 2

  - name: dilated-stride-input-gradient
    description: TVM's gradient rule leaves the dilation out of the size of dx.
    reported: {backend: tvm, versions: apache-tvm==0.27.0.post1}
    input: [1, 3]
    kernel: [1, 2]
    stride: [1, 2]
    dilation: [1, 2]

  - name: output-padding-on-cuda
    description: TVM's CUDA schedule was wrong with output padding.
    source: https://github.com/apache/tvm/issues/19524
    op: conv_transpose
    input_shape: [1, 16, 7, 7]
    kernel_shape: [16, 3, 3, 3]
    stride: 2
    padding: 1
    output_padding: 1

  - name: padding-after-only-3d
    description: MLX returned garbage when only the end was padded.
    source: https://github.com/ml-explore/mlx/issues/2038
    reported: {backend: mlx}
    batch: 2
    in_channels: 3
    out_channels: 2
    input: [8, 8, 8]
    kernel: 3
    stride: 2
    padding: [[0, 1], [0, 1], [0, 1]]

  - name: grouped-strided-input-gradient
    description: On Metal, dx was wrong whenever groups met a stride. The sizes are ours.
    source: https://github.com/ml-explore/mlx/pull/3800
    input_shape: [1, 14, 12, 16]
    layout: NHWC
    out_channels: 32
    groups: depthwise
    kernel: 7
    stride: 2
    padding: 3

  - name: grouped-kernel-gradient-slice
    description: Burn wrote each group's kernel gradient into a slice of the wrong size.
    source: https://github.com/tracel-ai/burn/pull/1891
    input_shape: [1, 4, 4, 4]
    groups: depthwise
    kernel: 3
    stride: 2
    padding: 1
    bias: true
    data: ramp
    cotangent: ones

  - name: transposed-kernel-view
    description: Candle's gradients were wrong for a transposed view. Here the last axes are swapped.
    source: https://github.com/huggingface/candle/issues/3735
    input_shape: [1, 2, 3, 3]
    kernel_shape: [2, 2, 2, 2]
    memory: {kernel: transposed}

  - name: dilated-depthwise-unwritten
    description: ncnn left the output of a dilated depthwise convolution unwritten.
    source: https://github.com/Tencent/ncnn/issues/315
    input_shape: [1, 4, 5, 5]
    groups: depthwise
    kernel: 3
    dilation: 2
    padding: 2
    bias: true

  - name: crop-then-pad
    description: XLA's CPU kernel reads the next row where there should be padding.
    source: https://github.com/openxla/xla/issues/48713
    reported: {backend: jax}
    input_shape: [1, 15, 6, 8]
    layout: NHWC
    out_channels: 8
    kernel: 1
    padding: [[0, 0], [-5, 1]]

  - name: padding-beyond-the-kernel
    description: MLX's gradient rule raised when the padding was larger than the kernel.
    source: https://github.com/ml-explore/mlx/issues/833
    input_shape: [5, 11, 14, 2]
    layout: NHWC
    out_channels: 3
    kernel: 3
    padding: 4

  - name: exported-same-padding-with-dilation
    description: The module runs in PyTorch, and ONNX Runtime refuses the exported model.
    source: https://github.com/microsoft/onnxruntime/issues/20582
    reported: {backend: torch-onnx}
    in_channels: 2
    out_channels: 3
    input: [8, 8]
    kernel: 3
    dilation: 2
    padding: same
