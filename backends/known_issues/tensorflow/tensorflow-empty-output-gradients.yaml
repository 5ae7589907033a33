title: with an output of size 0, TensorFlow leaves the kernel gradient unwritten or segfaults
url: https://github.com/tensorflow/tensorflow/pull/123894
description: >
  Without a stride, dw is uninitialised memory. With one, the kernel gradient segfaults, and in 3-D
  the input gradient too. With oneDNN on, this holds for the dtypes that oneDNN leaves to the plain
  kernels.
witness: {backend: tensorflow, case: {input: [2, 2], kernel: 3, out_channels: 300}}
seen: [tensorflow==2.22.0]
applies:
  - backend: &plain [tensorflow, tensorflow-convolution, tensorflow-raw-ops]
    when: {op: conv, output: {any: 0}}
    checks: &unwritten [grad_kernel, second_order, repeatable]
  # A tape computes the kernel gradient even where only the input's is asked for.
  - backend: *plain
    when: {op: conv, output: {any: 0}, stride: {any: {min: 2}}}
    checks: [grad_input, grad_kernel]
    verdicts: [crash]
  - backend: tensorflow-onednn
    when: {op: conv, output: {any: 0}, dtype: {not: float32}}
    checks: *unwritten
  - backend: tensorflow-onednn
    when: {op: conv, output: {any: 0}, stride: {any: {min: 2}}, dtype: {not: float32}}
    checks: [grad_input, grad_kernel]
    verdicts: [crash]
intermittent: true
