# Chosen greedily from random cases, each to meet the most triples of conditions that no other
# default case meets. The conditions are those of the other files: op, rank, groups, geometry,
# channel remainders, layouts, views, dtype, bias, wrt and the extra checks.
anchors:
  - &crossing {description: A mistake that needs three conditions at once., tags: [slow]}
  - &all [shape, output, grad_input, grad_kernel, grad_bias, forward_mode, second_order]

cases:
  - {name: conv-1d-depthwise-1, <<: *crossing,
     in_channels: 17, out_channels: 34, groups: 17, input: [1], kernel: 5, padding: same,
     layout: channels_last, kernel_layout: OWI, dtype: bfloat16, checks: *all}
  - {name: conv-1d-depthwise-2, <<: *crossing,
     batch: 9, in_channels: 17, out_channels: 34, groups: 17, input: [13], kernel: 2, padding: 2,
     bias: true, layout: channels_last, kernel_layout: OWI, dtype: float16}
  - {name: conv-1d-dense-3, <<: *crossing,
     in_channels: 19, out_channels: 3, input: [13], kernel: 5, padding: 1, kernel_layout: WIO,
     memory: {input: transposed}, dtype: float16, wrt: [kernel]}
  - {name: conv-1d-depthwise-4, <<: *crossing,
     batch: 9, in_channels: 17, out_channels: 17, groups: 17, input: [1], kernel: 2, stride: 3,
     padding: 2, bias: true, layout: channels_last, memory: {kernel: sliced}, dtype: float64,
     wrt: [input, bias], checks: *all}
  - {name: conv-1d-grouped-5, <<: *crossing,
     in_channels: 18, out_channels: 22, groups: 2, input: [12], kernel: 5, dilation: 2,
     padding: same, layout: channels_last, kernel_layout: OWI, memory: {input: sliced},
     dtype: float64, wrt: [kernel], checks: *all}
  - {name: conv-2d-depthwise-6, <<: *crossing,
     batch: 9, in_channels: 17, out_channels: 34, groups: 17, input: [9, 1], kernel: [5, 2],
     dilation: [2, 1], padding: [[0, 4], [2, 2]], bias: true, layout: channels_last,
     kernel_layout: HWIO, memory: {cotangent: transposed}, dtype: bfloat16, wrt: [input, bias],
     checks: *all}
  - {name: conv-2d-grouped-7, <<: *crossing,
     in_channels: 18, out_channels: 22, groups: 2, input: [5, 1], kernel: [4, 5], stride: 3,
     dilation: [2, 1], padding: same, bias: true, layout: channels_last, kernel_layout: HWIO,
     memory: {input: transposed}, dtype: float16, wrt: [input, bias], checks: *all}
  - {name: conv-2d-depthwise-8, <<: *crossing,
     batch: 9, in_channels: 3, out_channels: 6, groups: 3, input: [9, 4], kernel: 1,
     stride: [2, 3], padding: same, bias: true, layout: channels_last, kernel_layout: OHWI,
     dtype: float64, wrt: [input, kernel], checks: *all}
  - {name: conv-3d-grouped-9, <<: *crossing,
     batch: 9, in_channels: 21, out_channels: 6, groups: 3, input: [1, 6, 7], kernel: [5, 3, 5],
     stride: [1, 2, 3], dilation: [2, 2, 1], padding: same, bias: true, kernel_layout: DHWIO,
     memory: {kernel: sliced}, dtype: bfloat16, wrt: [input, bias]}
  - {name: conv-3d-grouped-10, <<: *crossing,
     in_channels: 18, out_channels: 22, groups: 2, input: [1, 4, 9], kernel: 1, stride: 3,
     padding: same, bias: true, kernel_layout: DHWIO, memory: {input: transposed}, dtype: bfloat16,
     wrt: [kernel, bias], checks: *all}
  - {name: conv-3d-depthwise-11, <<: *crossing,
     in_channels: 17, out_channels: 17, groups: 17, input: [6, 9, 4], kernel: [3, 2, 3], stride: 3,
     dilation: [1, 2, 1], padding: [[1, 3], [0, 4], [1, 0]], bias: true, layout: channels_last,
     dtype: bfloat16, checks: *all}
  - {name: conv-3d-depthwise-12, <<: *crossing,
     batch: 9, in_channels: 3, out_channels: 6, groups: 3, input: [4, 6, 9], kernel: 1, stride: 3,
     padding: same, bias: true, layout: channels_last, kernel_layout: DHWIO, dtype: float16,
     wrt: [input, bias]}
  - {name: transposed-1d-grouped-13, <<: *crossing,
     op: conv_transpose, in_channels: 18, out_channels: 22, groups: 2, input: [12], kernel: 2,
     stride: 3, padding: 2, output_padding: 1, bias: true, kernel_layout: WIO,
     memory: {cotangent: sliced}, dtype: bfloat16, wrt: [input, kernel], checks: *all}
  - {name: transposed-1d-depthwise-14, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 17, out_channels: 34, groups: 17, input: [12],
     kernel: 1, stride: 2, dilation: 2, padding: same, bias: true, memory: {input: sliced},
     dtype: bfloat16, wrt: [input, kernel], checks: *all}
  - {name: transposed-1d-depthwise-15, <<: *crossing,
     op: conv_transpose, in_channels: 17, out_channels: 17, groups: 17, input: [1], kernel: 1,
     stride: 3, dilation: 2, padding: same, bias: true, layout: channels_last, kernel_layout: WIO,
     memory: {cotangent: transposed}, dtype: float16, checks: *all}
  - {name: transposed-1d-grouped-16, <<: *crossing,
     op: conv_transpose, in_channels: 18, out_channels: 22, groups: 2, input: [11], kernel: 1,
     stride: 3, padding: 1, output_padding: 2, bias: true, layout: channels_last,
     kernel_layout: WIO, memory: {cotangent: transposed}, dtype: float16, wrt: [input, bias]}
  - {name: transposed-1d-depthwise-17, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 3, out_channels: 6, groups: 3, input: [1],
     kernel: 2, stride: 3, dilation: 2, padding: 1, output_padding: 2, kernel_layout: OWI,
     dtype: float64, checks: *all}
  - {name: transposed-1d-grouped-18, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 18, out_channels: 22, groups: 2, input: [1],
     kernel: 5, stride: 3, padding: [[0, 1]], output_padding: 1, layout: channels_last,
     kernel_layout: WIO, memory: {input: sliced}, dtype: float64}
  - {name: transposed-1d-dense-19, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 3, out_channels: 21, input: [13], kernel: 1,
     stride: 3, padding: [[1, 3]], output_padding: 1, bias: true, kernel_layout: WIO,
     dtype: float64}
  - {name: transposed-2d-grouped-20, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 18, out_channels: 22, groups: 2, input: [6, 4],
     kernel: [5, 2], stride: 3, padding: [[2, 2], [2, 4]], output_padding: [1, 2], dtype: bfloat16,
     wrt: [input]}
  - {name: transposed-2d-dense-21, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 3, out_channels: 21, input: [4, 7], kernel: [1, 4],
     dilation: [1, 2], padding: same, bias: true, layout: channels_last, kernel_layout: OHWI,
     dtype: bfloat16}
  - {name: transposed-2d-dense-22, <<: *crossing,
     op: conv_transpose, in_channels: 19, out_channels: 3, input: [7, 1], kernel: 1,
     stride: [2, 1], dilation: [2, 1], padding: same, bias: true, kernel_layout: HWIO,
     memory: {input: transposed}, dtype: bfloat16}
  - {name: transposed-2d-depthwise-24, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 17, out_channels: 34, groups: 17, input: [5, 1],
     kernel: [2, 5], stride: 3, dilation: [1, 2], padding: [[2, 3], [1, 3]], output_padding: 1,
     bias: true, layout: channels_last, kernel_layout: HWIO, memory: {kernel: sliced},
     dtype: float16, checks: *all}
  - {name: transposed-2d-grouped-25, <<: *crossing,
     op: conv_transpose, in_channels: 21, out_channels: 6, groups: 3, input: [1, 4],
     kernel: [5, 2], stride: 3, dilation: 2, padding: 4, output_padding: [1, 2], bias: true,
     layout: channels_last, dtype: float64, wrt: [kernel, bias], checks: *all}
  - {name: transposed-2d-dense-26, <<: *crossing,
     op: conv_transpose, in_channels: 3, out_channels: 21, input: [6, 9], kernel: [2, 5],
     stride: 3, padding: [4, 2], output_padding: [1, 2], bias: true, kernel_layout: OHWI,
     memory: {kernel: transposed}, dtype: float64}
  - {name: transposed-3d-depthwise-27, <<: *crossing,
     op: conv_transpose, in_channels: 17, out_channels: 34, groups: 17, input: [1, 9, 6],
     kernel: 1, stride: 3, dilation: [2, 1, 2], padding: [[2, 0], [1, 1], [1, 2]],
     output_padding: [2, 2, 1], bias: true, layout: channels_last, kernel_layout: ODHWI,
     dtype: bfloat16, wrt: [input, kernel]}
  - {name: transposed-3d-grouped-28, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 21, out_channels: 6, groups: 3, input: [1, 4, 6],
     kernel: [3, 2, 5], stride: [2, 2, 1], dilation: [1, 1, 2], padding: [[0, 0], [1, 2], [0, 2]],
     bias: true, kernel_layout: ODHWI, dtype: float16, wrt: [input, bias], checks: *all}
  - {name: transposed-3d-depthwise-29, <<: *crossing,
     op: conv_transpose, in_channels: 3, out_channels: 6, groups: 3, input: [4, 7, 9],
     kernel: [5, 2, 2], stride: 3, dilation: [1, 2, 2], padding: [[2, 1], [0, 0], [1, 3]],
     output_padding: [2, 1, 1], bias: true, kernel_layout: DHWIO, memory: {input: transposed},
     dtype: float16, checks: *all}
  - {name: transposed-3d-dense-30, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 17, out_channels: 19, input: [4, 9, 6], kernel: 1,
     stride: 3, dilation: [2, 1, 2], padding: [2, 2, 1], output_padding: 2, kernel_layout: ODHWI,
     dtype: float16, wrt: [kernel], checks: *all}
  - {name: transposed-3d-grouped-31, <<: *crossing,
     op: conv_transpose, batch: 9, in_channels: 18, out_channels: 22, groups: 2, input: [1, 9, 4],
     kernel: 1, stride: 3, dilation: [1, 2, 2], padding: same, bias: true, kernel_layout: ODHWI,
     memory: {input: sliced}, dtype: float64, wrt: [kernel, bias], checks: *all}
  - {name: transposed-3d-depthwise-32, <<: *crossing,
     op: conv_transpose, in_channels: 17, out_channels: 34, groups: 17, input: [7, 5, 6],
     kernel: [3, 5, 2], stride: 3, padding: [[2, 2], [0, 1], [1, 2]], output_padding: [1, 1, 2],
     bias: true, layout: channels_last, kernel_layout: ODHWI, memory: {kernel: sliced},
     dtype: float64}
