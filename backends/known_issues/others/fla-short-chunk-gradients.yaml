title: fla's causal convolution has wrong gradients for a chunk that is shorter than its state
url: https://github.com/fla-org/flash-linear-attention/issues/1140
description: >
  The final state's cotangent reaches the wrong samples of the input, and does not reach what is
  left of the initial state. Seen under Triton's interpreter.
witness:
  backend: fla
  case: {in_channels: 2, groups: depthwise, kernel: 4, padding: causal, input: 2, state: true}
seen: [fla-core==0.4.2]
fixed: [fla-core==0.6.0]
device: any
applies:
  - {backend: fla, when: {final_state: true, state_excess: {max: -1}}, checks: [grad_input, grad_state]}
