title: fla's causal convolution takes any cotangent for a dense one
url: https://github.com/fla-org/flash-linear-attention/issues/871
description: >
  The gradients of the input, the kernel and the bias are wrong, or read outside the cotangent.
  Seen under Triton's interpreter.
witness:
  backend: fla
  case: {in_channels: 2, groups: depthwise, kernel: 4, padding: causal, input: 5,
         memory: {cotangent: transposed}}
seen: [fla-core==0.4.2]
fixed: [fla-core==0.5.2]
device: any
when: {rank: 1, padding: causal}
applies:
  - backend: fla
    when:
      - {memory: {cotangent: [sliced, transposed, broadcast, channel_slice]}}
      - {layout: channels_first}
    checks: [grad_input, grad_kernel, grad_bias]
