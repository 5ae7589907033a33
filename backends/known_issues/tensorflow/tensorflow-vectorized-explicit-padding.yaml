title: tf.vectorized_map drops a convolution's explicit padding
description: >
  Its rules for the 2-D ops pass on every attribute but explicit_paddings, so the mapped op raises.
  Named padding is right.
witness: {backend: tensorflow, case: {batch: 2, input: [2, 2], kernel: 2, padding: 1, checks: [per_sample]}}
seen: [tensorflow==2.22.0]
applies:
  - backend: tensorflow*
    when: {rank: 2, padding: {not: [valid, same]}}
    checks: [per_sample, ensemble]
    verdicts: [error]
    message: explicit_paddings
