cases:
  - name: activation
    description: Each activation behind a bias, on channel counts that leave a vector's tail.
    batch: 2
    in_channels: 3
    out_channels: 9
    input: [6, 7]
    kernel: 3
    padding: same
    bias: true
    matrix:
      activation: &activations
        [relu, relu6, leaky_relu, hardswish, silu, gelu, gelu_tanh, tanh, sigmoid,
         {clamp: [-1, 2]}, {leaky_relu: 0.2}]

  - name: activation-in-other-forms
    description: A fuser has a pattern for each kind of convolution.
    batch: 2
    in_channels: 8
    out_channels: 8
    input: [5, 6]
    kernel: 3
    bias: true
    matrix:
      with:
        - {activation: relu, bias: false}
        - {activation: relu6, groups: depthwise, stride: 2, padding: same}
        - {activation: silu, kernel: 1, layout: channels_last}
        - {activation: {leaky_relu: 0.2}, op: conv_transpose, stride: 2}
        - {activation: gelu, input: [19]}
        - {activation: relu, input: [3, 4, 3], kernel: 2}
        - {activation: gelu, dtype: float64}
        - {activation: gelu_tanh, dtype: float64}
        - {activation: relu, groups: 2, wrt: []}
        - {activation: relu, dtype: float16}
        - {activation: hardswish, dtype: bfloat16}
        - {activation: relu, wrt: []}

  - name: activation-pairs
    description: Each activation with every form of convolution.
    tags: [slow]
    batch: 2
    in_channels: 16
    out_channels: 16
    kernel: 3
    expand: pairwise
    matrix:
      activation: *activations
      op: [conv, conv_transpose]
      input: [[17], [6, 9], [4, 3, 5]]
      groups: [1, 2, depthwise]
      stride: [1, 2]
      padding: [valid, same]
      bias: [true, false]
      dtype: [float32, float64, float16, bfloat16]
      layout: [native, channels_last]
      with: [{}, {wrt: []}, {residual: before}, {residual: after}, {batch_norm: true}]

  - name: residual
    description: The end of a ResNet block adds before its activation; other blocks add after it.
    batch: 2
    in_channels: 8
    out_channels: 8
    input: [5, 6]
    kernel: 3
    padding: same
    bias: true
    matrix:
      with:
        - {residual: before, activation: relu}
        - {residual: before, activation: relu, wrt: []}
        - {residual: after, activation: silu}
        - {residual: after, bias: false, layout: channels_last}
