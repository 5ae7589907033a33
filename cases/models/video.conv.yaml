# An 18-layer 3-D ResNet on a clip of 16 frames at 112x112.
cases:
  - name: r3d-18
    description: Every distinct layer.
    tags: [slow]
    matrix:
      with:
        - {in_channels: 3, out_channels: 64, input: [16, 112, 112], kernel: [3, 7, 7], stride: [1, 2, 2], padding: [1, 3, 3]}
        - {in_channels: 64, out_channels: 64, input: [16, 56, 56], kernel: 3, padding: 1}
        - {in_channels: 64, out_channels: 128, input: [16, 56, 56], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 64, out_channels: 128, input: [16, 56, 56], kernel: 1, stride: 2}
        - {in_channels: 128, out_channels: 128, input: [8, 28, 28], kernel: 3, padding: 1}
        - {in_channels: 128, out_channels: 256, input: [8, 28, 28], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 128, out_channels: 256, input: [8, 28, 28], kernel: 1, stride: 2}
        - {in_channels: 256, out_channels: 256, input: [4, 14, 14], kernel: 3, padding: 1}
        - {in_channels: 256, out_channels: 512, input: [4, 14, 14], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 256, out_channels: 512, input: [4, 14, 14], kernel: 1, stride: 2}
        - {in_channels: 512, out_channels: 512, input: [2, 7, 7], kernel: 3, padding: 1}
