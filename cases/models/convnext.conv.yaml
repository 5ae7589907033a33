# ConvNeXt-T at 224x224. Its pointwise layers are linear layers.
cases:
  - name: convnext-tiny
    description: The stem, the 7x7 depthwise layers and the downsampling layers.
    tags: [slow]
    batch: 2
    bias: true
    matrix:
      layout: [native, channels_last]
      with:
        - {in_channels: 3, out_channels: 96, input: [224, 224], kernel: 4, stride: 4}
        - {in_channels: 96, out_channels: 96, input: [56, 56], kernel: 7, padding: 3, groups: depthwise}
        - {in_channels: 96, out_channels: 192, input: [56, 56], kernel: 2, stride: 2}
        - {in_channels: 192, out_channels: 192, input: [28, 28], kernel: 7, padding: 3, groups: depthwise}
        - {in_channels: 192, out_channels: 384, input: [28, 28], kernel: 2, stride: 2}
        - {in_channels: 384, out_channels: 384, input: [14, 14], kernel: 7, padding: 3, groups: depthwise}
        - {in_channels: 384, out_channels: 768, input: [14, 14], kernel: 2, stride: 2}
        - {in_channels: 768, out_channels: 768, input: [7, 7], kernel: 7, padding: 3, groups: depthwise}
