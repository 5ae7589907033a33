title: TensorFlow's GELU has only single precision in float64
description: >
  tf.nn.gelu gives its constants to tf.cast as Python numbers, which become float32 on the way. The
  output and the gradients are off by about 1e-8 of their size.
witness: {backend: tensorflow, case: {input: [6], kernel: 2, dtype: float64, activation: gelu_tanh}}
seen: [tensorflow==2.22.0]
device: any
applies:
  - backend: ["tensorflow*", "keras-tensorflow*"]
    when: {dtype: float64, activation: [gelu, gelu_tanh]}
    message: within the bound of float32 but not of float64
