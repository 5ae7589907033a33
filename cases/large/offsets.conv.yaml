# Offsets of 2^31 and 2^32. These need gigabytes, and are skipped where memory is short.
# A stride of 4 or 8 keeps the work, and the array on the other side, small.
cases:
  - name: input-bytes
    description: 2^31 and 2^32 bytes of input, in several samples and in one, from both sides.
    tags: [large, gigabytes]
    data: separable
    out_channels: 2
    kernel: 1
    stride: 4
    matrix:
      with:
        - {batch: 8, in_channels: 16, input: [2047, 2047]}
        - {batch: 9, in_channels: 16, input: [2047, 2047]}
        - {batch: 1, in_channels: 32, input: [4200, 4201]}
        - {batch: 16, in_channels: 16, input: [2047, 2047]}
        - {batch: 18, in_channels: 16, input: [2047, 2047]}
        - {batch: 3, in_channels: 512, input: [720001]}

  - name: one-sample-bytes
    description: One sample of float32 lies under 2^32 bytes at 5,700, and passes them at 5,900.
    tags: [large, gigabytes]
    data: separable
    in_channels: 32
    out_channels: 2
    kernel: 1
    stride: 2
    wrt: []
    matrix:
      with:
        - {input: [5700, 5700]}
        - {input: [5900, 5900]}
        - {input: [5900, 5900], layout: NHWC}
        - {input: [330, 330, 330]}

  - name: output-bytes
    description: The output passes 2^31 and 2^32 bytes, by its channels or by a transposed stride.
    tags: [large, gigabytes]
    data: separable
    kernel: 1
    matrix:
      with:
        - {batch: 3, out_channels: 48, input: [2000, 2001]}
        - {batch: 3, out_channels: 96, input: [2000, 2001], wrt: []}
        - {op: conv_transpose, out_channels: 32, input: [2100, 2101], kernel: 2, stride: 2, wrt: []}

  - name: input-elements
    description: 2^31 elements from both sides, in several samples and in one, and then 2^32.
    tags: [large, gigabytes]
    data: separable
    out_channels: 2
    kernel: 1
    stride: 8
    wrt: []
    matrix:
      with:
        - {dtype: float16, batch: 32, in_channels: 16, input: [2047, 2047]}
        - {dtype: float16, batch: 33, in_channels: 16, input: [2047, 2047]}
        - {dtype: bfloat16, batch: 1, in_channels: 32, input: [8300, 8300]}
        - {dtype: float32, batch: 33, in_channels: 16, input: [2047, 2047]}
        - {dtype: float16, batch: 64, in_channels: 16, input: [2047, 2047]}
        - {dtype: float16, batch: 65, in_channels: 16, input: [2047, 2047]}

  - name: unfolded-input
    description: The operands are small, but their windows together pass 2^31 and 2^32 elements.
    tags: [large, gigabytes]
    data: separable
    in_channels: 16
    out_channels: 2
    kernel: 7
    padding: same
    matrix:
      input: [[1650, 1651], [1660, 1661], [2350, 2351]]

  - name: causal-offsets
    description: A causal kernel whose offsets pass 2^31 elements, by the batch and by the length.
    tags: [large, gigabytes]
    data: separable
    in_channels: 4096
    groups: depthwise
    kernel: 4
    padding: causal
    layout: channels_last
    dtype: bfloat16
    wrt: []
    matrix:
      with:
        - {batch: 33, input: 16384}
        - {input: 524400}
        - {input: 524400, sequences: [524280, 2, 118]}
