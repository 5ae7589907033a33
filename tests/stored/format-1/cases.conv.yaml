format: 1
cases:
  - name: verdicts
    in_channels: 2
    out_channels: 3
    input: [5, 4]
    kernel: [3, 2]
    matrix: {batch: [1, 2, 5, 7, 10]}
  - {name: literal, input_shape: [1, 3, 1], layout: NWC, kernel: 2, data: {input: [1, 2, 3], kernel: [0.5, 2]}, cotangent: ones, expect: {output: [4.5, 7]}}
  - {name: rich, op: conv_transpose, in_channels: 2, out_channels: 4, groups: 2, input: [3, 2, 4], kernel: 2, stride: [2, 1, 3], dilation: [1, 2, 1], padding: [[1, 0], [0, 0], [-1, 1]], output_padding: [1, 0, 2], bias: true, kernel_layout: DHWOI, memory: {input: sliced}, dtype: bfloat16, wrt: [input, bias], seed: 3, repeat: 2, checks: [output, grad_input, second_order]}
  - {name: modes, input: [5], kernel: 3, padding: same, padding_mode: reflect, data: ramp}
  - {name: invalid, input: [5], kernel: 3, bias_shape: [2], expect: rejected}
