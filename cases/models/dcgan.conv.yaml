# The DCGAN generator for 64x64 images.
cases:
  - name: dcgan-generator
    description: From the latent vector to the image.
    tags: [slow]
    op: conv_transpose
    batch: 4
    matrix:
      layout: [native, channels_last]
      with:
        - {in_channels: 100, out_channels: 512, input: [1, 1], kernel: 4}
        - {in_channels: 512, out_channels: 256, input: [4, 4], kernel: 4, stride: 2, padding: 1}
        - {in_channels: 256, out_channels: 128, input: [8, 8], kernel: 4, stride: 2, padding: 1}
        - {in_channels: 128, out_channels: 64, input: [16, 16], kernel: 4, stride: 2, padding: 1}
        - {in_channels: 64, out_channels: 3, input: [32, 32], kernel: 4, stride: 2, padding: 1}
