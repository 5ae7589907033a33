# One-dimensional front ends.
cases:
  - name: whisper-tiny
    description: The encoder's two layers, on 30 seconds of 80 mel bands.
    tags: [slow]
    bias: true
    matrix:
      layout: [native, channels_last]
      with:
        - {in_channels: 80, out_channels: 384, input: [3000], kernel: 3, padding: 1}
        - {in_channels: 384, out_channels: 384, input: [3000], kernel: 3, stride: 2, padding: 1}

  - name: wavenet
    description: Causal layers whose dilation doubles, with 32 residual channels.
    tags: [slow]
    batch: 2
    in_channels: 32
    out_channels: 64
    input: [4000]
    kernel: 2
    padding: causal
    bias: true
    matrix:
      with:
        - {dilation: 1}
        - {dilation: 8}
        - {dilation: 64}
        - {dilation: 512}
