title: same padding in 3-D crops the input where the stride leaves some of it unread
description: >
  When the windows end before the input does, same padding is none. conv3d and conv3dTranspose
  split the negative amount between the two ends instead, so every window moves. [1, 2, 3] with
  the single weight 1 and stride 3 gives 2, where conv2d gives 1.
witness:
  backend: tfjs
  case: {input: [3, 1, 1], kernel: 1, stride: [3, 1, 1], padding: same}
seen: [tfjs==4.22.0]
applies:
  - backend: tfjs*
    when: {rank: 3, padding: same, slack: {any: {min: 1}}}
    checks: [output, grad_input, grad_kernel, non_finite]
