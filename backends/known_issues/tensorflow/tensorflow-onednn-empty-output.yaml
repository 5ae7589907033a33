title: with oneDNN, TensorFlow returns garbage in the input's shape where there is no output
url: https://github.com/tensorflow/tensorflow/issues/64396
description: >
  When the kernel does not fit, so that an output size is 0, the op should raise or return an empty
  tensor. oneDNN takes float32, and with AVX-512 bfloat16 too. Keras 3.14.0 added a check to its
  layers; the op below them is unchanged.
witness: {backend: tensorflow-onednn, case: {input: [2, 2], kernel: 3, out_channels: 2, bias: true}}
seen: [tensorflow==2.16.1, tensorflow==2.22.0]
applies:
  - backend: "*tensorflow-onednn"
    when: {op: conv, dtype: float32, output: {any: {max: 0}}}
    checks: [shape, output]
  - backend: "*tensorflow-onednn"
    when: {op: conv, dtype: bfloat16, output: {any: {max: 0}}}
    cpu: avx512f
    checks: [shape, output]
