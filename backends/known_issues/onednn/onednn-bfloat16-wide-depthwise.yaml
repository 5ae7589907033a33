title: a depthwise convolution in bfloat16 never returns if its kernel is 15 or more wide
description: >
  It takes channels last, a stride of 1, fewer than 32 channels, and an input that is large enough
  for PyTorch to call oneDNN. A width of 14 is right, and so are float32 and float16. Keras's
  DepthwiseConv1D meets it on TensorFlow with oneDNN. It was seen on an EPYC with AVX-512 BF16.
witness:
  backend: torch
  case: {dtype: bfloat16, batch: 2, in_channels: 8, groups: depthwise, input: [2, 160],
         kernel: [1, 15], layout: channels_last, tags: [slow]}
seen: [torch==2.13.0, tensorflow==2.22.0]
when: {op: conv, rank: [1, 2], depthwise: true, in_channels: {max: 31}, last_stride: 1,
       kernel: {any: {min: 15}}, layout: channels_last}
applies:
  - backend: [torch, torch-grad-ops, "torch-compile*", torch-onnx, keras-tensorflow-onednn]
    when: [{dtype: bfloat16}, {autocast: bfloat16}]
    cpu: avx512_bf16
    checks: [shape, output]
    verdicts: [timeout]
