title: for an empty batch, TensorFlow's depthwise kernel gradient is uninitialised memory
url: https://github.com/tensorflow/tensorflow/pull/126484
description: >
  The kernel returns early without writing its zeros. With oneDNN on, this holds for what
  oneDNN leaves to the plain kernels: some dtypes, and explicit padding.
witness:
  backend: tensorflow
  case: {batch: 0, in_channels: 200, groups: depthwise, input: [2, 2], kernel: 2}
seen: [tensorflow==2.22.0]
applies:
  - backend: [tensorflow, tensorflow-raw-ops, keras-tensorflow]
    when: {batch: 0, op: conv, depthwise: true, rank: 2}
    checks: &checks [grad_kernel, second_order, ensemble, repeatable]
  - backend: "*tensorflow-onednn"
    when:
      - {batch: 0, op: conv, depthwise: true, rank: 2, dtype: {not: float32}}
      - {batch: 0, op: conv, depthwise: true, rank: 2, padding: {not: [valid, same]}}
    checks: *checks
intermittent: true
