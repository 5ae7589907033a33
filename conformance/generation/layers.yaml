# The kinds of layer that well-known networks have, as conditions. Each keeps its real kernel,
# stride, padding and groups. The generator chooses the rest, and keeps the planes small.
anchors:
  - &plain {op: conv, padding_mode: zeros, stride: 1, dilation: 1, groups: 1}
  - &image {<<: *plain, rank: 2, padding_style: [even, valid], in_channels: {min: 8}, out_channels: {min: 8}}
  - &depthwise {<<: *plain, rank: 2, padding_style: even, groups: {min: 8}, in_channels_per_group: 1,
                out_channels_per_group: 1}
  - &audio {<<: *plain, rank: 1}
  - &up {<<: *plain, op: conv_transpose, rank: 2, stride: 2, padding_style: [even, valid]}

# Libraries have most of their kernels for these, so each is a target several times.
usual:
  1×1: {<<: *image, kernel: 1, padding: 0}
  1×1 with a stride: {<<: *image, kernel: 1, stride: 2, padding: 0}
  3×3: {<<: *image, kernel: 3, padding: 1}
  3×3 with many channels: {<<: *image, kernel: 3, in_channels: {min: 24}, out_channels: {min: 24}}
  3×3 on several tiles: {<<: *image, kernel: 3, output: {min: 13}}
  3×3 with any padding: {<<: *plain, rank: 2, kernel: 3}
  3×3 with a stride: {<<: *plain, rank: 2, kernel: 3, stride: 2}
  depthwise 3×3: {<<: *depthwise, kernel: 3, padding: 1}
  depthwise 3×3 with a stride: {<<: *depthwise, kernel: 3, stride: 2, padding_style: [even, same]}

others:
  # Vision
  ResNet's stem: {<<: *image, in_channels: 3, kernel: 7, stride: 2, padding: 3}
  MobileNet's stem: {<<: *image, in_channels: 3, kernel: 3, stride: 2, padding_style: same}
  AlexNet's stem: {<<: *image, in_channels: 3, kernel: 11, stride: 4, padding: 2}
  AlexNet's 5×5 in two groups: {<<: *image, kernel: 5, padding: 2, groups: 2}
  LeNet's 5×5: {<<: *image, in_channels: 1, out_channels: 6, kernel: 5, padding: 0}
  Inception's 5×5: {<<: *image, kernel: 5, padding: 2}
  Inception's 1×7: {<<: *image, kernel: [[1, 7]], padding: [[0, 3]]}
  Inception's 7×1: {<<: *image, kernel: [[7, 1]], padding: [[3, 0]]}
  ResNeXt's groups: {<<: *image, kernel: 3, padding: 1, groups: 32, in_channels: 128, out_channels: 128}
  ResNeXt's groups with a stride: {<<: *image, kernel: 3, stride: 2, padding: 1, groups: 32,
                                   in_channels: 256, out_channels: 256}
  RegNet's groups: {<<: *image, kernel: 3, padding: 1, groups: {min: 3}, in_channels_per_group: 16,
                    out_channels_per_group: 16}
  ShuffleNet's grouped 1×1: {<<: *image, kernel: 1, padding: 0, groups: 3}
  squeeze and excitation: {<<: *image, kernel: 1, padding: 0, input: 1, bias: true}
  EfficientNet's depthwise 5×5: {<<: *depthwise, kernel: 5, padding: 2}
  EfficientNet's depthwise 5×5 with a stride: {<<: *depthwise, kernel: 5, stride: 2, padding_style: same}
  ConvNeXt's depthwise 7×7: {<<: *depthwise, kernel: 7, padding: 3}
  ConvNeXt's stem: {<<: *image, in_channels: 3, kernel: 4, stride: 4, padding: 0}
  ConvNeXt's downsampling: {<<: *image, kernel: 2, stride: 2, padding: 0}
  RepLKNet's depthwise 31×31: {<<: *depthwise, kernel: 31, padding: 15}
  a vision transformer's patches: {<<: *image, in_channels: 3, kernel: 16, stride: 16, padding: 0}
  DINOv2's patches: {<<: *image, in_channels: 3, kernel: 14, stride: 14, padding: 0}
  SegFormer's overlapping patches: {<<: *image, in_channels: 3, kernel: 7, stride: 4, padding: 3}
  DeepLab's atrous 3×3: {<<: *image, kernel: 3, dilation: 12, padding: 12}
  a dilated ResNet's 3×3: {<<: *image, kernel: 3, dilation: 2, padding: 2}
  DeepLab's separable atrous 3×3: {<<: *depthwise, kernel: 3, dilation: 6, padding: 6}
  YOLOv5's stem: {<<: *image, in_channels: 3, kernel: 6, stride: 2, padding: 2}
  CycleGAN's reflected 7×7: {<<: *image, in_channels: 3, kernel: 7, padding: 3, padding_mode: reflect}
  a discriminator's 4×4: {<<: *image, kernel: 4, stride: 2, padding: 1}
  DCGAN's upsampling: {<<: *up, kernel: 4, padding: 1}
  U-Net's upsampling: {<<: *up, kernel: 2, padding: 0}
  CycleGAN's upsampling: {<<: *up, kernel: 3, padding: 1, output_padding: 1}
  CenterNet's depthwise upsampling: {<<: *depthwise, op: conv_transpose, kernel: 4, stride: 2, padding: 1}
  Stable Diffusion's stem: {<<: *image, in_channels: 4, kernel: 3, padding: 1}
  FCN's upsampling by 8: {<<: *up, kernel: 16, stride: 8, padding: 4}
  # Video and volumes
  C3D's 3×3×3: {<<: *image, rank: 3, kernel: 3, padding: 1}
  3-D ResNet's stem: {<<: *image, rank: 3, in_channels: 3, kernel: [[3, 7, 7]], stride: [[1, 2, 2]],
                      padding: [[1, 3, 3]]}
  R(2+1)D's temporal layer: {<<: *image, rank: 3, kernel: [[3, 1, 1]], padding: [[1, 0, 0]]}
  R(2+1)D's spatial layer: {<<: *image, rank: 3, kernel: [[1, 3, 3]], padding: [[0, 1, 1]]}
  X3D's depthwise 3×3×3: {<<: *depthwise, rank: 3, kernel: 3, padding: 1}
  a video transformer's tubes: {<<: *image, rank: 3, in_channels: 3, kernel: [[2, 16, 16]],
                                stride: [[2, 16, 16]], padding: 0}
  3-D U-Net's upsampling: {<<: *up, rank: 3, kernel: 2, padding: 0}
  # Audio
  Whisper's stem: {<<: *audio, in_channels: 80, kernel: 3, padding: 1}
  Whisper's downsampling: {<<: *audio, in_channels: {min: 32}, kernel: 3, stride: 2, padding: 1}
  wav2vec 2.0's stem: {<<: *audio, in_channels: 1, kernel: 10, stride: 5, padding: 0}
  wav2vec 2.0's positions: {<<: *audio, kernel: 128, padding: 64, groups: 16}
  Conformer's depthwise layer: {<<: *depthwise, rank: 1, kernel: 31, padding: 15}
  WaveNet's dilated layer: {<<: *audio, kernel: 2, dilation: 512, padding: causal}
  HiFi-GAN's residual layer: {<<: *audio, kernel: 11, dilation: 5, padding: 25}
  HiFi-GAN's upsampling: {<<: *up, rank: 1, kernel: 16, stride: 8, padding: 4}
  MelGAN's discriminator: {<<: *audio, kernel: 41, stride: 4, padding: 20, groups: 4}
  EnCodec's downsampling: {<<: *audio, kernel: 8, stride: 4, padding: causal}
  # Language
  Mamba's causal layer: {<<: *depthwise, rank: 1, kernel: 4, padding_style: causal}
  Mamba's layer as PyTorch pads it: {<<: *depthwise, rank: 1, kernel: 4, padding: 3}
  Hyena's short filter: {<<: *depthwise, rank: 1, kernel: 3, padding: 2}
  a text CNN's filter: {<<: *audio, in_channels: 300, kernel: 5, padding: 0}
