title: with oneDNN, a tf.function that pads before conv3d loses SAME padding, or a leaky ReLU
description: >
  The graph optimiser merges the two ops. With SAME the output then has the wrong size, and a leaky
  ReLU behind them leaves -1 as it is. Eager execution is right, and so is 2-D.
witness:
  backend: tensorflow-onednn
  case: {input: [1, 1, 1], kernel: 3, padding: same, separate_padding: [[1, 1], [1, 1], [1, 1]]}
seen: [tensorflow==2.22.0]
when: {op: conv, rank: 3, separate_padding: true, dtype: [float32, bfloat16]}
applies:
  - backend: tensorflow-onednn
    when: {padding: same}
    checks: [shape, output]
    message: has the shape
  - backend: tensorflow-onednn
    when: {padding: same, residual: {not: none}}
    verdicts: [error]
    message: must have the same size and shape
  - backend: tensorflow-onednn
    when: {activation: leaky_relu}
    checks: [output]
    message: is not applied
