cases:
  - name: transposed-pointwise
    description: >
      TVM's te.gradient was said to get 38% of dx wrong. The report's check took float32
      differences with a step of 1e-3, which raises such alarms on correct code.
    source: https://github.com/apache/tvm/issues/8087
    reported: {backend: tvm}
    op: conv_transpose
    input_shape: [8, 3, 32, 32]
    kernel_shape: [3, 16, 1, 1]
    stride: 2
    padding: 1
    output_padding: 1
