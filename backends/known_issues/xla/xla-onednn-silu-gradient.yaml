title: with XLA's rewriting to oneDNN, the gradients of a convolution before a SiLU are wrong
description: >
  It takes float32, --xla_cpu_experimental_onednn_custom_call=true, and a tape outside the compiled
  function, so that the forward pass also returns what the backward pass needs. The output is right.
  For silu(conv1d([3, -1, -1], [-0.5, 0.75])) and a cotangent of [-1, 1], the input gradient is
  [0.197, -0.518, 0.334], where [-0.049, -0.114, 0.282] is right. With the tape inside, it is right.
witness:
  backend: tensorflow-xla-onednn
  case: {input: [3], kernel: 2, activation: silu, checks: [output, grad_input, reuse]}
seen: [tensorflow==2.22.0]
applies:
  - backend: tensorflow-xla-onednn
    when: {activation: silu, dtype: float32, batch_norm: false, layout: {not: channels_first}}
    checks: [reuse]
    message: as two calls
