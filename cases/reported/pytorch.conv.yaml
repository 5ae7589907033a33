# Reports against PyTorch and the libraries under it. Where a description says "smaller", the
# report's sizes were cut down and its structure kept.
cases:
  - name: strided-pointwise
    description: oneDNN's 1x1 kernel gradient writes past its workspace with few input channels.
    source: https://github.com/uxlfoundation/oneDNN/issues/6035
    reported: {backend: torch, versions: torch==2.13.0}
    batch: 2
    input: [8, 8]
    kernel: 1
    stride: 2
    layout: channels_last
    repeat: 20
    matrix:
      with:
        - {in_channels: 4, out_channels: 8}
        - {in_channels: 16, out_channels: 8}

  - name: strided-pointwise-transposed
    description: The same overrun in a transposed convolution, where it hangs until the timeout.
    source: https://github.com/uxlfoundation/oneDNN/issues/6035
    reported: {backend: torch, versions: torch==2.13.0}
    tags: [slow]
    op: conv_transpose
    input_shape: [2, 8, 8, 8]
    layout: channels_last
    out_channels: 4
    kernel: 1
    stride: 2
    output_padding: 1
    repeat: 20

  - name: strided-pointwise-large
    description: The same overrun, at a size where it ends in a segfault or a hang.
    source: https://github.com/uxlfoundation/oneDNN/issues/6035
    reported: {backend: torch, versions: torch==2.13.0}
    tags: [slow]
    input_shape: [32, 32, 32, 4]
    layout: channels_last
    out_channels: 8
    kernel: 1
    stride: 2

  - name: bfloat16-bias-gradient
    description: The bias gradient stopped at 256 instead of 1600.
    source: https://github.com/pytorch/pytorch/issues/68048
    reported: {backend: torch, versions: torch==1.10.0, python: "3.9"}
    dtype: bfloat16
    out_channels: 2
    input: [80, 80]
    kernel: 3
    stride: 2
    padding: 1
    bias: true
    data: ones
    cotangent: ones
    expect: {grad_bias: [1600, 1600]}

  - name: stride-three-border
    description: The last columns of dx were wrong with MKL-DNN.
    source: https://github.com/pytorch/pytorch/issues/25101
    input_shape: [1, 9, 32, 32]
    kernel_shape: [3, 9, 5, 5]
    stride: 3
    padding: 1

  - name: second-group-of-sixteen
    description: The second group's output was wrong with 16 output channels and few inputs.
    source: https://github.com/pytorch/pytorch/pull/18463
    input_shape: [2, 4, 6, 6]
    out_channels: 16
    groups: 2
    kernel: 3

  - name: depthwise-twenty-four
    description: The kernel gradient was wrong for 24 channels, and right for 23 and 25.
    source: https://github.com/pytorch/pytorch/issues/50042
    input_shape: [1, 24, 6, 6]
    groups: depthwise
    kernel: 3
    stride: 2
    padding: 1

  - name: grouped-3d-wide-stride
    description: A wrong kernel gradient with oneDNN. The report attaches its input; this one is ours.
    source: https://github.com/pytorch/pytorch/issues/68868
    tags: [slow]
    input_shape: [1, 720, 5, 6, 3]
    out_channels: 720
    groups: 3
    kernel: 2
    stride: [4, 4, 1]
    padding: 1
    bias: true

  - name: transposed-one-by-two
    description: dx read the cotangent without the stride.
    source: https://github.com/pytorch/pytorch/issues/63314
    op: conv_transpose
    input: [1, 2]
    kernel: 1
    stride: 2

  - name: text-classifier-kernels
    description: Kernels as wide as the input crashed the backward pass. Smaller batch.
    source: https://github.com/pytorch/pytorch/issues/45746
    input_shape: [30, 1, 25, 16]
    out_channels: 64
    bias: true
    matrix:
      kernel: [[1, 16], [8, 16]]

  - name: grouped-padding-beyond-the-input
    description: A segfault in channels last. Smaller, from 67 groups of 67 channels at batch 18.
    source: https://github.com/pytorch/pytorch/issues/136348
    batch: 2
    in_channels: 335
    out_channels: 10
    groups: 5
    input: [23, 12]
    kernel: [2, 1]
    stride: [2, 13]
    padding: [1, 14]
    layout: channels_last

  - name: sliced-weights
    description: The CPU kernel took a sliced weight for contiguous.
    source: https://github.com/pytorch/pytorch/issues/1246
    input_shape: [3, 3, 2, 2]
    kernel_shape: [3, 3, 2, 2]
    memory: {kernel: sliced}

  - name: sliced-weights-many-channels
    description: The same mistake on MPS, years later. Smaller image, and sliced on another axis.
    source: https://github.com/pytorch/pytorch/issues/192212
    input_shape: [2, 128, 8, 16]
    kernel_shape: [3, 128, 3, 3]
    memory: {kernel: sliced}

  - name: expanded-weights
    description: cuDNN misread a weight with a stride of 0. Here it is on the first axis.
    source: https://github.com/pytorch/pytorch/issues/4500
    input_shape: [1, 1, 3]
    kernel_shape: [2, 1, 2]
    dtype: float64
    memory: {kernel: broadcast}

  - name: strided-cotangent
    description: cuDNN's backward pass took a strided cotangent for contiguous.
    source: https://github.com/pytorch/pytorch/pull/708
    input_shape: [2, 3, 10, 10]
    out_channels: 5
    kernel: 3
    padding: 1
    bias: true
    memory: {cotangent: sliced}

  - name: output-padding-under-dilation
    description: Output padding that only the dilation allows overran a buffer in the backward pass.
    source: https://github.com/pytorch/pytorch/issues/5112
    op: conv_transpose
    input_shape: [1, 4, 1, 1]
    kernel: 3
    dilation: 2
    output_padding: 1
    expect: rejected_or_correct

  - name: output-padding-no-conv-produces
    description: An output size that no plain convolution maps back to the input's.
    source: https://github.com/pytorch/pytorch/pull/195043
    op: conv_transpose
    input_shape: [2, 2, 4, 4]
    kernel_shape: [2, 2, 4, 5]
    groups: 2
    stride: [3, 2]
    padding: [1, 2]
    dilation: 4
    output_padding: [2, 3]
    expect: rejected_or_correct

  - name: gradient-penalty
    description: Differentiating a strided convolution's gradient crashed on XLA. Smaller batch.
    source: https://github.com/pytorch/xla/issues/2333
    input_shape: [4, 3, 32, 32]
    kernel_shape: [20, 3, 3, 3]
    stride: 2
    padding: 1
    checks: [output, grad_input, grad_kernel, second_order]

  - name: depthwise-column
    description: A depthwise kernel gradient failed on AArch64.
    source: https://github.com/uxlfoundation/oneDNN/issues/4074
    input_shape: [2, 8, 5, 1]
    groups: depthwise
    kernel: [5, 1]
    stride: [2, 1]
    padding: [[2, 0], [0, 0]]
    bias: true

  - name: narrow-strided-input-gradient
    description: dx was wrong on AArch64 with a stride, over 16 channels and a width under 17.
    source: https://github.com/fujitsu/oneDNN/issues/43
    input_shape: [2, 64, 8]
    out_channels: 17
    kernel: 3
    stride: 2
    padding: 1

  - name: half-precision-taps
    description: A transposed convolution adds up its taps in float16, and so stops at 2048.
    source: https://github.com/pytorch/pytorch/issues/153276
    tags: [slow]
    op: conv_transpose
    input: [3000]
    kernel: 3000
    dtype: float16

  - name: overflow-to-nan
    description: Sums that overflow float16 came out as NaN where infinity is due. Smaller.
    source: https://github.com/pytorch/pytorch/issues/153700
    op: conv_transpose
    dtype: float16
    input: [3]
    kernel: 3
    data: {input: [7, -4, 5], kernel: [-9990, -9990, -9990]}
    checks: [output]

  - name: autocast-under-vmap
    description: Under bfloat16 autocast the output is bfloat16, but under vmap it came as float32.
    source: https://github.com/pytorch/pytorch/issues/192617
    reported: {backend: torch, versions: torch==2.13.0}
    tags: [opt-in]
    input_shape: [1, 2, 5, 5]
    kernel_shape: [2, 2, 3, 3]
    autocast: bfloat16
    checks: [output, per_sample]
