# A U-Net of 64 to 1024 channels, in its padded form, on a 128x128 tile.
cases:
  - name: unet
    description: The contracting path, the up-convolutions and the expanding path.
    tags: [slow]
    bias: true
    matrix:
      with:
        - {in_channels: 1, out_channels: 64, input: [128, 128], kernel: 3, padding: 1}
        - {in_channels: 64, out_channels: 64, input: [128, 128], kernel: 3, padding: 1}
        - {in_channels: 64, out_channels: 128, input: [64, 64], kernel: 3, padding: 1}
        - {in_channels: 128, out_channels: 128, input: [64, 64], kernel: 3, padding: 1}
        - {in_channels: 128, out_channels: 64, input: [64, 64], kernel: 2, stride: 2, op: conv_transpose}
        - {in_channels: 128, out_channels: 64, input: [128, 128], kernel: 3, padding: 1}
        - {in_channels: 128, out_channels: 256, input: [32, 32], kernel: 3, padding: 1}
        - {in_channels: 256, out_channels: 256, input: [32, 32], kernel: 3, padding: 1}
        - {in_channels: 256, out_channels: 128, input: [32, 32], kernel: 2, stride: 2, op: conv_transpose}
        - {in_channels: 256, out_channels: 128, input: [64, 64], kernel: 3, padding: 1}
        - {in_channels: 256, out_channels: 512, input: [16, 16], kernel: 3, padding: 1}
        - {in_channels: 512, out_channels: 512, input: [16, 16], kernel: 3, padding: 1}
        - {in_channels: 512, out_channels: 256, input: [16, 16], kernel: 2, stride: 2, op: conv_transpose}
        - {in_channels: 512, out_channels: 256, input: [32, 32], kernel: 3, padding: 1}
        - {in_channels: 512, out_channels: 1024, input: [8, 8], kernel: 3, padding: 1}
        - {in_channels: 1024, out_channels: 1024, input: [8, 8], kernel: 3, padding: 1}
        - {in_channels: 1024, out_channels: 512, input: [8, 8], kernel: 2, stride: 2, op: conv_transpose}
        - {in_channels: 1024, out_channels: 512, input: [16, 16], kernel: 3, padding: 1}
        - {in_channels: 64, out_channels: 2, input: [128, 128], kernel: 1}
