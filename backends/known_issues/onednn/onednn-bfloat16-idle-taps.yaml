title: oneDNN leaves the bfloat16 kernel gradient unwritten for a tap in the padding
description: >
  Where a tap meets only padding, its gradient is 0, and TensorFlow returns whatever lay in memory:
  -1.7e30 in a script that has just freed such tensors. float32 and a single channel are right, and
  so is a stride of 1 in 1-D and 2-D. PyTorch has it in channels last, and also in a transposed 3-D
  convolution. It was seen on a Xeon with AMX and on an EPYC with AVX-512 BF16.
witness:
  backend: tensorflow-onednn
  case: {dtype: bfloat16, batch: 2, in_channels: 17, out_channels: 17, input: [1], kernel: 2,
         stride: 3, padding: same}
seen: [tensorflow==2.22.0, torch==2.13.0, onednn==3.13.4]
when: {idle_taps: {any: {min: 1}}, in_channels: {min: 2}}
applies:
  - backend: ["*tensorflow-onednn", onednn, keras-torch, "torch-compile*"]
    when:
      - {op: conv, dtype: bfloat16, stride: {any: {min: 2}}}
      - {op: conv, dtype: bfloat16, rank: 3}
    cpu: avx512_bf16
    checks: [grad_kernel]
    message: left unwritten
  - backend: [torch, torch-grad-ops]
    when:
      - {op: conv, dtype: bfloat16, stride: {any: {min: 2}}, layout: channels_last}
      - {op: conv, autocast: bfloat16, stride: {any: {min: 2}}, layout: channels_last}
      - {op: conv_transpose, dtype: bfloat16, rank: 3, layout: channels_last}
    cpu: avx512_bf16
    checks: [grad_kernel, per_sample, ensemble]
    message: left unwritten
