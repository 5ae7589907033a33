# Sizes differ on every axis throughout the collection, so that a swap shows.
cases:
  - name: ordinary
    description: Anything that is wrong everywhere, in each rank and direction.
    batch: 2
    in_channels: 3
    out_channels: 4
    bias: true
    matrix:
      op: [conv, conv_transpose]
      with:
        - {input: [9], kernel: [5]}
        - {input: [7, 6], kernel: [3, 2]}
        - {input: [5, 7, 6], kernel: [2, 4, 3]}

  - name: everything-square
    description: With equal sizes a swapped axis keeps the right shape and only the values tell.
    batch: 3
    in_channels: 3
    out_channels: 3
    kernel: 3
    padding: 1
    matrix:
      op: [conv, conv_transpose]
      input: [[3, 3], [3, 3, 3]]

  - name: axes-of-size-one
    tags: [slow]
    description: An axis of size 1 makes strides ambiguous, and code squeezes or broadcasts it.
    expand: pairwise
    matrix:
      with_size:
        - {input: [1], kernel: 1}
        - {input: [1, 7], kernel: [1, 3]}
        - {input: [7, 1], kernel: [3, 1]}
        - {input: [1, 1], kernel: 3, padding: 1}
        - {input: [1, 5, 4], kernel: [1, 3, 2]}
        - {input: [5, 4, 1], kernel: [2, 3, 1]}
      with_channels:
        - {in_channels: 1, out_channels: 1}
        - {in_channels: 1, out_channels: 5}
        - {in_channels: 5, out_channels: 1}
      op: [conv, conv_transpose]
      batch: [1, 3]
      stride: [1, 2]
      layout: [native, channels_last]
      bias: [false, true]

  - name: kernel-equals-input
    description: One output position, which libraries hand to a matrix product.
    in_channels: 3
    out_channels: 5
    expand: pairwise
    matrix:
      with:
        - {input: [6], kernel: [6]}
        - {input: [4, 3], kernel: [4, 3]}
        - {input: [2, 4, 3], kernel: [2, 4, 3]}
        - {input: [5, 3], kernel: [3, 2], dilation: 2}
        - {input: [2, 3], kernel: [4, 5], padding: 1}
      batch: [1, 2]
      stride: [1, 3]
      layout: [native, channels_last]

  - name: large-kernels
    tags: [slow]
    description: Unrolled loops, register blocks and FFT paths end at some kernel size.
    batch: 2
    in_channels: 3
    out_channels: 6
    expand: pairwise
    matrix:
      with:
        - {input: [70], kernel: [33]}
        - {input: [13, 12], kernel: [5, 5]}
        - {input: [18, 16], kernel: [7, 7]}
        - {input: [20, 23], kernel: [11, 17]}
        - {input: [9, 21], kernel: [1, 15]}
        - {input: [6, 9, 8], kernel: [5, 7, 4]}
      padding: [valid, same]
      op: [conv, conv_transpose]
      with_step: [{}, {stride: 2, layout: channels_last}]

  - name: patches
    description: Stride equal to the kernel, done as a reshape that forgets the leftover rows.
    tags: [slow]
    batch: 2
    in_channels: 3
    out_channels: 10
    bias: true
    matrix:
      with:
        - {input: [8, 12], kernel: 4, stride: 4}
        - {input: [9, 14], kernel: [2, 4], stride: [2, 4]}
      op: [conv, conv_transpose]
