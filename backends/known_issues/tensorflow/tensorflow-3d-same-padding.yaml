title: with a stride beyond the kernel, conv3d with SAME padding starts inside the input
description: >
  The documented padding stops at 0, but this kernel crops where the windows leave two or more
  positions of an axis over. On [0, 1, 2] with a stride of 3 it returns 1, while its own gradient
  is [1, 0, 0] and conv2d returns 0. In a transposed convolution it is dx that is wrong. XLA is
  right, and so is oneDNN, which leaves float64 and float16 to this kernel, and without AVX-512
  bfloat16 too. tensorflow#14601 was the same fault in 2-D.
witness: {backend: tensorflow, case: {input: [6, 1, 1], kernel: 1, stride: [3, 1, 1], padding: same}}
seen: [tensorflow==2.22.0]
applies:
  - backend: &plain [tensorflow, tensorflow-convolution, tensorflow-raw-ops, keras-tensorflow]
    when: {op: conv, rank: 3, padding: same, slack: {any: {min: 2}}}
    checks: &forward [output, forward_mode, second_order, per_sample, ensemble, non_finite]
  - backend: *plain
    when: {op: conv_transpose, rank: 3, padding: same, slack: {any: {min: 2}}}
    checks: &backward [grad_input, second_order, per_sample, ensemble, non_finite]
  - backend: "*tensorflow-onednn"
    when: {op: conv, rank: 3, padding: same, slack: {any: {min: 2}}, dtype: [float64, float16]}
    checks: *forward
  - backend: "*tensorflow-onednn"
    when: {op: conv_transpose, rank: 3, padding: same, slack: {any: {min: 2}}, dtype: [float64, float16]}
    checks: *backward
  - backend: "*tensorflow-onednn"
    when: {op: conv, rank: 3, padding: same, slack: {any: {min: 2}}, dtype: bfloat16}
    cpu_without: avx512f
    checks: *forward
  - backend: "*tensorflow-onednn"
    when: {op: conv_transpose, rank: 3, padding: same, slack: {any: {min: 2}}, dtype: bfloat16}
    cpu_without: avx512f
    checks: *backward
  # An activation takes its slope from the wrong output.
  - backend: *plain
    when: {op: conv, rank: 3, padding: same, slack: {any: {min: 2}}, activation: {not: none}}
    checks: &gradients [grad_input, grad_kernel, grad_bias, grad_residual]
  - backend: "*tensorflow-onednn"
    when: {op: conv, rank: 3, padding: same, slack: {any: {min: 2}}, activation: {not: none},
           dtype: [float64, float16]}
    checks: *gradients
