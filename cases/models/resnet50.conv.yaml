# ResNet-50 at 224x224, with the stride on the 3x3 layer of each bottleneck.
cases:
  - name: resnet50
    description: Every distinct layer.
    tags: [slow]
    batch: 2
    matrix:
      layout: [channels_first, channels_last]
      with:
        - {in_channels: 3, out_channels: 64, input: [224, 224], kernel: 7, stride: 2, padding: 3}
        - {in_channels: 64, out_channels: 64, input: [56, 56], kernel: 1}
        - {in_channels: 64, out_channels: 64, input: [56, 56], kernel: 3, padding: 1}
        - {in_channels: 64, out_channels: 256, input: [56, 56], kernel: 1}
        - {in_channels: 256, out_channels: 64, input: [56, 56], kernel: 1}
        - {in_channels: 256, out_channels: 128, input: [56, 56], kernel: 1}
        - {in_channels: 128, out_channels: 128, input: [56, 56], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 128, out_channels: 512, input: [28, 28], kernel: 1}
        - {in_channels: 256, out_channels: 512, input: [56, 56], kernel: 1, stride: 2}
        - {in_channels: 512, out_channels: 128, input: [28, 28], kernel: 1}
        - {in_channels: 128, out_channels: 128, input: [28, 28], kernel: 3, padding: 1}
        - {in_channels: 512, out_channels: 256, input: [28, 28], kernel: 1}
        - {in_channels: 256, out_channels: 256, input: [28, 28], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 256, out_channels: 1024, input: [14, 14], kernel: 1}
        - {in_channels: 512, out_channels: 1024, input: [28, 28], kernel: 1, stride: 2}
        - {in_channels: 1024, out_channels: 256, input: [14, 14], kernel: 1}
        - {in_channels: 256, out_channels: 256, input: [14, 14], kernel: 3, padding: 1}
        - {in_channels: 1024, out_channels: 512, input: [14, 14], kernel: 1}
        - {in_channels: 512, out_channels: 512, input: [14, 14], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 512, out_channels: 2048, input: [7, 7], kernel: 1}
        - {in_channels: 1024, out_channels: 2048, input: [14, 14], kernel: 1, stride: 2}
        - {in_channels: 2048, out_channels: 512, input: [7, 7], kernel: 1}
        - {in_channels: 512, out_channels: 512, input: [7, 7], kernel: 3, padding: 1}
