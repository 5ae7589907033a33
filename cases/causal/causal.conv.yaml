anchors:
  causal: &causal
    batch: 2
    in_channels: 8
    groups: depthwise
    kernel: 4
    padding: causal
    bias: true

cases:
  - name: state
    description: Lengths below, at and above the state's, and on both sides of a tile's edge.
    <<: *causal
    state: true
    matrix:
      input: [1, 2, 3, 4, 5, 65]
      activation: [null, silu]

  - name: final-state
    description: The first call of a sequence has no state, and returns one.
    <<: *causal
    checks: [shape, output, grad_input, grad_kernel, grad_bias, final_state]
    matrix: {input: [1, 2, 3, 66]}

  - name: packed
    description: Boundaries before, on and after the edges of tiles, and sequences of length 1.
    <<: *causal
    batch: 1
    matrix:
      with:
        - {input: 69, sequences: [2, 1, 66]}
        - {input: 5, sequences: [1, 1, 1, 1, 1]}
        - {input: 40, sequences: [15, 1, 1, 14, 2, 7]}
        - {input: 135, sequences: [63, 2, 62, 1, 1, 6]}
        - {input: 200, sequences: [64, 65, 63, 8]}
        - {input: 20, sequences: [7, 13], batch: 2}
      with-more: [{}, {activation: silu}, {state: true}]

  - name: streaming
    description: Chunks and single steps must give what one call gives.
    <<: *causal
    input: 23
    checks: [output, streaming]
    wrt: []
    matrix:
      with: [{}, {state: true, activation: silu}, {kernel: 2}, {state: true, kernel: 3, dilation: 2}]

  - name: streaming-in-half-precision
    description: A decoding step that keeps its state in another dtype than the whole call does.
    <<: *causal
    input: 11
    state: true
    checks: [output, streaming]
    wrt: []
    matrix:
      dtype: [float16, bfloat16]

  - name: causal-views
    description: >
      The input is usually a slice of a wider projection, and the cotangent whatever the next op
      has made: a slice, a transpose, or the broadcast that a sum gives.
    <<: *causal
    input: 19
    activation: silu
    layout: channels_last
    matrix:
      memory:
        - {input: channel_slice}
        - {cotangent: channel_slice}
        - {cotangent: sliced}
        - {cotangent: transposed}
        - {cotangent: broadcast}
      with: [{state: true}, {sequences: [6, 13], batch: 1}]

  - name: causal-residual
    description: The residual comes after the activation, and its gradient skips it.
    <<: *causal
    input: 9
    activation: silu
    residual: after
    state: true

  - name: causal-nan
    description: A NaN stays in its own sequence.
    <<: *causal
    batch: 1
    input: 12
    sequences: [5, 1, 6]
    checks: [output, non_finite]

  - name: causal-pairs
    description: Every two features of a causal convolution together.
    tags: [slow]
    <<: *causal
    batch: 1
    expand: pairwise
    matrix:
      in_channels: [1, 8, 17, 64, 130]
      kernel: [2, 3, 4]
      dtype: [float32, float64, float16, bfloat16]
      activation: [null, silu]
      residual: [null, after]
      state: [true, false]
      bias: [true, false]
      with:
        - {input: 1, batch: 3}
        - {input: 2, batch: 2}
        - {input: 129, batch: 2}
        - {input: 257, sequences: [127, 1, 2, 127]}
        - {input: 1030, sequences: [511, 513, 6]}
