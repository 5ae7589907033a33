title: XLA's kernel gradient needs memory that grows with the square of the groups
description: >
  On a CPU, the kernel gradient of a depthwise convolution of 5 positions takes 25 MB of temporary
  memory with 1,024 channels, 101 MB with 2,048 and 26 GB with 32,768. The operands are under
  1 MB. The input gradient's memory grows only with the channels.
witness:
  backend: jax
  case: {in_channels: 262144, groups: depthwise, input: [5], kernel: 3, wrt: [kernel],
         data: separable, tags: [large]}
seen: [jaxlib==0.10.2]
applies:
  - backend: jax
    when: &many {groups: {min: 16384}, wrt: {any: kernel}}
    checks: [grad_input, grad_kernel]
    verdicts: [error]
    message: RESOURCE_EXHAUSTED
  - {backend: jax, when: *many, checks: [grad_kernel], verdicts: [timeout]}
