# Vision transformers' patch embeddings at 224x224.
cases:
  - name: vit-patch-embedding
    description: ViT-B/16, ViT-B/32 and ViT-H/14.
    tags: [slow]
    batch: 2
    bias: true
    matrix:
      layout: [native, channels_last]
      with:
        - {in_channels: 3, out_channels: 768, input: [224, 224], kernel: 16, stride: 16}
        - {in_channels: 3, out_channels: 768, input: [224, 224], kernel: 32, stride: 32}
        - {in_channels: 3, out_channels: 1280, input: [224, 224], kernel: 14, stride: 14}
