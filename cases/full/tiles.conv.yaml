cases:
  - name: three-by-three
    tags: [slow]
    description: Winograd and blocked kernels, with their partial tiles at the right and bottom.
    kernel: 3
    expand: pairwise
    matrix:
      with_channels:
        - {in_channels: 16, out_channels: 16}
        - {in_channels: 32, out_channels: 64}
        - {in_channels: 64, out_channels: 48}
        - {in_channels: 128, out_channels: 128}
      input: [[8, 12], [7, 9], [14, 19]]
      with_geometry: [{padding: 1}, {padding: valid}, {padding: 1, stride: 2}]
      batch: [1, 2, 16]
      layout: [channels_first, channels_last]
      op: [conv, conv_transpose]
      bias: [false, true]

  - name: channel-remainders
    tags: [slow]
    description: The tail of a channel loop just past a vector or block width.
    batch: 2
    expand: pairwise
    matrix:
      with_channels:
        - {in_channels: 5, out_channels: 9}
        - {in_channels: 9, out_channels: 17}
        - {in_channels: 17, out_channels: 7}
        - {in_channels: 33, out_channels: 65}
        - {in_channels: 65, out_channels: 31}
        - {in_channels: 3, out_channels: 130}
        - {in_channels: 259, out_channels: 4}
      with_geometry:
        - {input: [5, 6], kernel: [3, 2]}
        - {input: [8], kernel: 3, stride: 2, padding: 1}
        - {input: [3, 4, 5], kernel: [2, 3, 2], padding: same}
      op: [conv, conv_transpose]
      layout: [channels_first, channels_last]
      bias: [true, false]

  - name: batch-remainders
    tags: [slow]
    description: The last samples dropped or counted twice when a batch is split into chunks.
    input: [5, 4]
    kernel: [3, 2]
    bias: true
    expand: pairwise
    matrix:
      batch: [5, 9, 17, 33]
      with:
        - {in_channels: 16, out_channels: 8, stride: 2}
        - {in_channels: 8, groups: depthwise}
      op: [conv, conv_transpose]
      layout: [native, channels_last]

  - name: large-batches
    tags: [slow]
    description: A batch index kept in too few bits. Strides and groups cost XLA minutes here.
    in_channels: 2
    out_channels: 3
    input: [5, 4]
    kernel: [3, 2]
    bias: true
    matrix:
      with:
        - {batch: 67}
        - {batch: 130, op: conv_transpose}
        - {batch: 259, layout: channels_last}

  - name: width-remainders
    tags: [slow]
    description: The tail of an unrolled row, where the right-hand padding also begins.
    kernel: 3
    expand: pairwise
    matrix:
      input: [[4, 17], [3, 35], [34, 5], [3, 67], [131], [1030], [18, 3, 4]]
      with_channels:
        - {batch: 2, in_channels: 3, out_channels: 8}
        - {in_channels: 16, out_channels: 16}
      with_geometry: [{padding: 1}, {padding: valid, stride: 2}]
      op: [conv, conv_transpose]
      layout: [native, channels_last]

  - name: large-images
    tags: [slow]
    description: Work split into blocks or among threads only above some size.
    bias: true
    matrix:
      with:
        - {batch: 2, in_channels: 3, out_channels: 16, input: [67, 70], kernel: 7, stride: 2, padding: 3}
        - {in_channels: 4, out_channels: 5, input: [129, 260], kernel: 3, padding: 1}
        - {batch: 2, in_channels: 513, out_channels: 260, input: [3, 4], kernel: [2, 3]}
      layout: [native, channels_last]
