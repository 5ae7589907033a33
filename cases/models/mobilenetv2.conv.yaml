# MobileNetV2 at width 1.0 and 224x224.
cases:
  - name: mobilenetv2
    description: Every distinct layer.
    tags: [slow]
    batch: 2
    matrix:
      layout: [native, channels_last]
      with:
        - {in_channels: 3, out_channels: 32, input: [224, 224], kernel: 3, stride: 2, padding: 1}
        - {in_channels: 32, out_channels: 32, input: [112, 112], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 32, out_channels: 16, input: [112, 112], kernel: 1}
        - {in_channels: 16, out_channels: 96, input: [112, 112], kernel: 1}
        - {in_channels: 96, out_channels: 96, input: [112, 112], kernel: 3, stride: 2, padding: 1, groups: depthwise}
        - {in_channels: 96, out_channels: 24, input: [56, 56], kernel: 1}
        - {in_channels: 24, out_channels: 144, input: [56, 56], kernel: 1}
        - {in_channels: 144, out_channels: 144, input: [56, 56], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 144, out_channels: 24, input: [56, 56], kernel: 1}
        - {in_channels: 144, out_channels: 144, input: [56, 56], kernel: 3, stride: 2, padding: 1, groups: depthwise}
        - {in_channels: 144, out_channels: 32, input: [28, 28], kernel: 1}
        - {in_channels: 32, out_channels: 192, input: [28, 28], kernel: 1}
        - {in_channels: 192, out_channels: 192, input: [28, 28], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 192, out_channels: 32, input: [28, 28], kernel: 1}
        - {in_channels: 192, out_channels: 192, input: [28, 28], kernel: 3, stride: 2, padding: 1, groups: depthwise}
        - {in_channels: 192, out_channels: 64, input: [14, 14], kernel: 1}
        - {in_channels: 64, out_channels: 384, input: [14, 14], kernel: 1}
        - {in_channels: 384, out_channels: 384, input: [14, 14], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 384, out_channels: 64, input: [14, 14], kernel: 1}
        - {in_channels: 384, out_channels: 96, input: [14, 14], kernel: 1}
        - {in_channels: 96, out_channels: 576, input: [14, 14], kernel: 1}
        - {in_channels: 576, out_channels: 576, input: [14, 14], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 576, out_channels: 96, input: [14, 14], kernel: 1}
        - {in_channels: 576, out_channels: 576, input: [14, 14], kernel: 3, stride: 2, padding: 1, groups: depthwise}
        - {in_channels: 576, out_channels: 160, input: [7, 7], kernel: 1}
        - {in_channels: 160, out_channels: 960, input: [7, 7], kernel: 1}
        - {in_channels: 960, out_channels: 960, input: [7, 7], kernel: 3, padding: 1, groups: depthwise}
        - {in_channels: 960, out_channels: 160, input: [7, 7], kernel: 1}
        - {in_channels: 960, out_channels: 320, input: [7, 7], kernel: 1}
        - {in_channels: 320, out_channels: 1280, input: [7, 7], kernel: 1}
