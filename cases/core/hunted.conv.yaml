# Faults that `conv-conformance hunt` or the other cases turned up, at their smallest.
# reports/FINDINGS.md describes each.
cases:
  - name: transposed-pointwise-overrun
    description: The output padding makes the output a multiple of the stride, so it is packed.
    tags: [slow]
    reported: {backend: torch}
    op: conv_transpose
    input_shape: [2, 17, 17, 3]
    layout: NHWC
    out_channels: 2
    kernel: 1
    stride: 3
    output_padding: 2

  - name: transposed-pointwise-overrun-small
    description: The same overrun, at a size where it gives wrong values and not a hang.
    reported: {backend: torch}
    op: conv_transpose
    input_shape: [2, 4, 3, 3]
    layout: NHWC
    out_channels: 2
    kernel: 1
    stride: 2
    output_padding: 1
    wrt: [kernel]
    repeat: 100

  - name: same-3d-not-clamped
    description: The output is the second element, where the gradient says that it is the first.
    reported: {backend: tensorflow}
    input: [3, 1, 1]
    kernel: 1
    stride: [3, 1, 1]
    padding: same

  - name: extended-at-the-start
    description: The input gradient crops one end and pads the other.
    reported: {backend: jax}
    op: conv_transpose
    # With one sample, what it reads past the buffer is sometimes zero, and so right by chance.
    batch: 2
    out_channels: 3
    input: [3]
    kernel: 3
    padding: [[-1, 1]]

  - name: one-output-channel
    description: With one output channel, a permuted kernel passes for channels last.
    reported: {backend: keras-torch}
    in_channels: 2
    input: [1, 2]
    kernel: [1, 2]

  - name: empty-batch-depthwise
    description: The depthwise kernel gradient returns early without writing its zeros.
    reported: {backend: tensorflow-raw-ops}
    input_shape: [0, 2, 2, 4]
    layout: NHWC
    groups: depthwise
    kernel: [1, 2]
    stride: 2

  - name: two-negative-sizes
    description: The product of two negative output sizes looks like a valid count.
    reported: {backend: paddle}
    input_shape: [2, 33, 4, 4]
    groups: depthwise
    kernel: 4
    stride: 2
    dilation: 4
    padding: [0, 1]
    bias: true

  - name: same-with-gaps
    description: Transposed same must give input times stride even where the kernel falls short.
    reported: {backend: onnxruntime}
    op: conv_transpose
    input: [1, 1]
    kernel: 1
    stride: [1, 4]
    padding: same

  - name: slow-to-compile
    description: XLA needs minutes to compile this kernel gradient, and under a second at batch 33.
    tags: [slow]
    reported: {backend: jax}
    input_shape: [130, 5, 4, 8]
    layout: NHWC
    groups: depthwise
    kernel: [3, 2]
    padding: full

  - name: static-dilation-3d
    description: Shape inference takes the width's dilation for the height's.
    tags: [slow]
    reported: {backend: tensorflow-onednn}
    input: [1, 3, 3]
    kernel: [1, 2, 2]
    dilation: [1, 1, 2]

  - name: empty-batch-regrouped
    description: The gradient rule reshapes by groups, which fails when there are no samples.
    tags: [slow]
    reported: {backend: tvm}
    input_shape: [0, 9, 5, 5]
    groups: depthwise
    kernel: [3, 1]
    stride: [3, 1]
    bias: true
